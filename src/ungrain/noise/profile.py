"""What sets one noise apart from another: its level against brightness, and its grain's size, direction and colour."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ungrain.pixels import LUMA

SHADES = np.linspace(0, 1, 17, dtype=np.float32) ** 1.5  # closer together in the dark, where levels change fastest


@dataclass(frozen=True)
class Profile:
    levels: np.ndarray  # channels x SHADES: each channel's rms, against that channel's brightness
    spectrum: np.ndarray  # side x side x channels x channels: the cross-power of noise of unit level, as FFT orders it

    @classmethod
    def measure(cls, noise: np.ndarray, power: np.ndarray, brightness: np.ndarray) -> Self:
        """`noise` is square patches. `power` is its variance where the scene has `brightness`. Channels come last."""
        side, channels = noise.shape[2:]
        taper = np.hanning(side + 2)[1:-1] ** 0.5
        unit = noise / np.sqrt(np.square(noise).mean((1, 2), keepdims=True) + 1e-20)
        waves = np.fft.fft2(unit * np.outer(taper, taper)[..., None], axes=(1, 2))
        spectrum = np.einsum("nhwa,nhwb->hwab", waves, waves.conj())
        scale = np.sqrt(np.einsum("hwaa->a", spectrum).real / side**2) + 1e-20
        levels = [_curve(power[..., channel].ravel(), brightness[..., channel].ravel()) for channel in range(channels)]
        return cls(np.array(levels), spectrum / np.outer(scale, scale))

    @classmethod
    def silent(cls, channels: int) -> Self:
        return cls(np.zeros((channels, len(SHADES))), np.eye(channels)[None, None])

    def for_channels(self, channels: int) -> "Profile":
        """Grey noise goes alike to all three channels; of colour noise, a grey picture gets the brightness part."""
        if channels == len(self.levels):
            return self
        if channels == 3:
            return Profile(self.levels.repeat(3, 0), self.spectrum.repeat(3, 2).repeat(3, 3))
        mixed = np.einsum("a,hwab,b->hw", LUMA, self.spectrum, LUMA)
        share = mixed.real.mean() + 1e-20
        return Profile((LUMA @ self.levels)[None] * share**0.5, mixed[..., None, None] / share)

    def turned(self, turn: Callable[[np.ndarray], np.ndarray]) -> "Profile":
        """The same noise in a picture whose first two axes `turn` swaps or reverses."""
        around_zero = np.ix_(*[np.arange(len(self.spectrum) + 1) % len(self.spectrum)] * 2)
        return Profile(self.levels, turn(self.spectrum[around_zero])[:-1, :-1])

    def level_at(self, picture: np.ndarray) -> np.ndarray:
        fine = np.linspace(0, 1, 1024)
        tables = np.array([np.interp(fine, SHADES, curve) for curve in self.levels], np.float32)
        return tables[np.arange(len(tables)), (picture.clip(0, 1) * 1023).astype(np.int16)]

    def kernel(self) -> np.ndarray:
        """The filter, as side x side x channels x channels, that gives white noise this spectrum."""
        powers, axes = np.linalg.eigh(self.spectrum)
        root = (axes * np.sqrt(powers.clip(0))[..., None, :]) @ axes.conj().swapaxes(2, 3)
        return np.fft.fftshift(np.fft.ifft2(root, axes=(0, 1)).real, (0, 1)).astype(np.float32)


def _curve(power: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """The rms at each of SHADES. A shade that the picture lacks follows its nearest neighbours."""
    known = np.isfinite(power) & np.isfinite(brightness)
    nearest = np.searchsorted((SHADES[1:] + SHADES[:-1]) / 2, brightness[known])
    counts, totals = (np.bincount(nearest, weights, len(SHADES)) for weights in (None, power[known]))
    seen = counts >= counts.sum() / 500
    return np.interp(SHADES, SHADES[seen], np.sqrt(totals[seen] / counts[seen]))


def rephased(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New HWC noise with the spectrum and colour of `noise`: only the phases change."""
    turns = np.fft.rfft2(rng.standard_normal(noise.shape[:2], dtype=np.float32))[..., None]
    spectrum = np.fft.rfft2(noise, axes=(0, 1)) * turns / (abs(turns) + 1e-12)
    return np.fft.irfft2(spectrum, noise.shape[:2], axes=(0, 1))
