"""One picture's way through a network, a tile at a time: pixels, the runtime, pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ungrain import pixels, tiling
from ungrain.request import Request
from ungrain.runtime import Runner

_FEW_COUNTS = 4  # with less noise than this, whole numbers are rounded by dithering
_DITHER = np.random.default_rng(0).random((251, 241, 1), dtype=np.float32) * 0.98 - 0.49


@dataclass(frozen=True)
class TileJob:
    colour: np.ndarray  # HWC, with one channel or three
    alpha: np.ndarray | None
    levels: pixels.Range
    noise_level: float | None  # roughly, in the picture's units, for a relative model
    request: Request
    runner: Runner
    channels: int  # the network's
    outputs: list[np.ndarray]  # the image; then perhaps sigma, and error

    def do(self, tile: tiling.Tile) -> None:
        seen, kept, inner = zip(tile.rows, tile.columns, strict=True)
        colour = self.colour[seen]
        unit = pixels.to_unit(colour, self.levels)
        holes = pixels.find_holes(colour, None if self.alpha is None else self.alpha[seen])
        if holes is not None:
            unit = pixels.fill_holes(unit, holes)
        padding = [(0, span.stop - span.start - extent) for span, extent in zip(seen, unit.shape, strict=False)]
        if np.any(padding):
            unit = np.pad(unit, [*padding, (0, 0)], "reflect")

        inputs = [unit, self.request.field(seen, unit)] if self.request.field else [unit]
        found = [output[inner] for output in self._infer(*inputs)]
        if self.levels.open:
            gain = pixels.noise_gain(colour[inner], self.levels)
            found = [output * gain for output in found]
        noise, *maps = found
        if self.request.field:
            noise = noise - maps.pop()

        image, removed = self.outputs[0][kept], self.request.strength.share_of(noise)
        if self.request.strength:
            pixels.subtract(colour[inner], self._dithered(removed, kept), self.levels.span, self._limits, out=image)
        else:
            image[...] = colour[inner]
        if holes is not None:
            np.copyto(image, colour[inner], where=holes[inner])

        if len(self.outputs) > 2:  # rounding, and noise that is left in on purpose, are error too
            rounding = 0 if colour.dtype.kind == "f" else (1 + self._dithers) / 12 / self.levels.span**2
            maps[1] = np.sqrt(maps[1] ** 2 + (noise - removed) ** 2 + rounding)
        sampled = tuple(slice(-span.start % self.request.step, None, self.request.step) for span in kept)
        place = tuple(slice(-(-span.start // self.request.step), -(-span.stop // self.request.step)) for span in kept)
        for output, values in zip(self.outputs[1:], maps, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):  # float64 units may pass float32's range
                np.multiply(values[sampled], self.levels.span, out=output[place])
            if holes is not None:
                output[place][holes[inner][sampled]] = np.nan

    @cached_property
    def _limits(self) -> pixels.Range | None:
        """Measurements, and floats that get new noise, are not clipped. Unsigned values keep to their depth."""
        kind = self.colour.dtype.kind
        if self.levels.open:
            return pixels.find_range(self.colour, self.request.white, self.alpha) if kind == "u" else None
        return None if self.request.field and kind == "f" else self.levels

    @property
    def _dithers(self) -> bool:
        """Plain rounding would turn a background of 2.4 counts into one of 2."""
        return self.colour.dtype.kind != "f" and self.noise_level is not None and self.noise_level < _FEW_COUNTS

    def _dithered(self, removed: np.ndarray, kept: tuple[slice, ...]) -> np.ndarray:
        if not self._dithers:
            return removed
        spans = zip(kept, _DITHER.shape, strict=False)
        return (
            removed + _DITHER[np.ix_(*(np.arange(span.start, span.stop) % n for span, n in spans))] / self.levels.span
        )

    def _infer(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if inputs[0].shape[2] == self.channels:
            return self.runner(*inputs)
        if self.channels == 3:  # a grey picture is a colour one with equal channels
            outputs = self.runner(*(each.repeat(3, 2) for each in inputs))
            return [np.einsum("hwc,c->hw", output, pixels.LUMA)[..., None] for output in outputs]
        planes = [self.runner(*(each[..., channel, None] for each in inputs)) for channel in range(3)]
        return [np.concatenate(outputs, 2) for outputs in zip(*planes, strict=True)]
