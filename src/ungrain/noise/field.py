"""NTGAN's randomised level map, made a tile at a time. A pixel's value does not depend on the tiling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ungrain.pixels import Range

_BLOCK = 128  # white noise is drawn in squares of this side, each with its own seed

Place = tuple[slice, slice]


@dataclass(frozen=True)
class Field:
    seed: tuple[int, ...]
    level: Callable[[Place, np.ndarray], np.ndarray]  # from a tile's place and pixels; all in 0..1 units
    kernel: np.ndarray | None  # shapes the grain, as `Profile.kernel` gives it; None for white noise
    limits: Range | None = None  # what the result is clipped to, in the picture's units
    room: tuple[float, float] = (0, 1)  # the same, in 0..1 units
    _filters: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, init=False)  # the kernel's spectra

    def __call__(self, place: Place, tile: np.ndarray) -> np.ndarray:
        level = self.level(place, tile)
        if self.limits:
            level = level * _gain_for_clipping(np.minimum(tile - self.room[0], self.room[1] - tile) / (level + 1e-9))
        if self.kernel is None:
            return level * self._white(place, 0, tile.shape[2])

        reach, (height, width) = len(self.kernel), tile.shape[:2]
        size = tuple(64 * math.ceil((extent + reach) / 64) for extent in (height, width))  # fast for the FFT
        white = np.fft.rfft2(np.moveaxis(self._white(place, reach, tile.shape[2]), 2, 0), size)
        if size not in self._filters:  # a picture's tiles are all of one size
            self._filters[size] = np.fft.rfft2(np.moveaxis(self.kernel, (0, 1), (2, 3)), size)
        shaped = np.fft.irfft2(np.einsum("oihw,ihw->ohw", self._filters[size], white), size)
        return level * np.moveaxis(shaped[:, reach : reach + height, reach : reach + width], 0, 2)

    def _white(self, place: Place, beyond: int, channels: int) -> np.ndarray:
        rows, columns = (range(span.start // _BLOCK, math.ceil((span.stop + beyond) / _BLOCK)) for span in place)
        white = np.empty((len(rows), _BLOCK, len(columns), _BLOCK, channels), np.float32)
        for row, column in product(rows, columns):
            rng = np.random.default_rng([*self.seed, row, column])
            block = rng.standard_normal((_BLOCK, _BLOCK, channels), dtype=np.float32)
            white[row - rows.start, :, column - columns.start] = block
        crop = (slice(span.start % _BLOCK, span.start % _BLOCK + span.stop - span.start + beyond) for span in place)
        return white.reshape(len(rows) * _BLOCK, -1, channels)[tuple(crop)]


def _clipping_table() -> np.ndarray:
    """For a limit 0, 1/32, 2/32 ... levels away: how much stronger Gaussian noise must be to keep its rms."""
    u = np.linspace(0, 6, 200)
    tail = np.array([math.erfc(value / 2**0.5) / 2 for value in u])
    gain = (1 - tail * (1 - u**2) - u * np.exp(-(u**2) / 2) / (2 * np.pi) ** 0.5) ** -0.5
    return np.interp(np.arange(161) / 32, u * gain, gain).astype(np.float32)


_GAINS = _clipping_table()


def _gain_for_clipping(room: np.ndarray) -> np.ndarray:
    return _GAINS[(32 * room.clip(0, 5)).astype(np.uint8)]
