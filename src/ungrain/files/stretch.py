"""A reversible curve that makes linear light and HDR look like an ordinary picture to the model."""

from dataclasses import dataclass

import numpy as np

from ungrain.files import spaces
from ungrain.files.metadata import colour
from ungrain.files.picture import Frame
from ungrain.scaling import is_faint

_HDR_PEAK = 4  # Noise strays past white, but not this far.
_WINDOW = 15  # The side of the square over which the removed noise is measured.


@dataclass(frozen=True)
class Stretch:
    """asinh(x / toe), scaled to take 1 to 1: straight through the noise round black, logarithmic in highlights."""

    toe: float

    @classmethod
    def of(cls, frame: Frame) -> "Stretch | None":
        """The curve for the frame's values over their peak, or None if they suit the model as they are."""
        if frame.colour != "rgb":
            return None
        rgb = frame.pixels[..., :3]
        linear = colour.is_linear(frame.metadata.icc or frame.metadata.implied_icc)
        if not (linear or spaces.mostly_unit(rgb)) or is_faint(rgb):  # the mono model scales those itself
            return None
        peak = spaces.finite_range(rgb)[1]
        values = np.abs(spaces.sample(rgb))
        if peak <= (0 if linear else _HDR_PEAK) or not values.any():
            return None
        # With mid-grey at 0.18, a toe at a third of it comes close to the sRGB curve.
        return cls(max(float(np.median(values[values > 0])) / peak / 3, 1e-9))

    @property
    def _gain(self) -> float:
        return float(np.arcsinh(1 / self.toe))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.toe) / self._gain

    def slope(self, values: np.ndarray) -> np.ndarray:
        return 1 / (np.hypot(values, self.toe) * self._gain)

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The change in linear light that a change in stretched values stands for.

        Averaging under a curve shifts the mean. For noise n about d, with mean 0, the mean of sinh(d + n) is
        sinh(d) E[cosh n] + cosh(d) E[sinh n - n], and this is what comes back. The clip keeps one hot pixel from
        lighting its neighbours.
        """
        before, after = before * self._gain, after * self._gain
        noise = np.clip(np.nan_to_num(before - after), -2, 2)
        mean = np.sinh(after) * (1 + _local_mean(np.cosh(noise) - 1))
        mean += np.cosh(after) * _local_mean(np.sinh(noise) - noise)
        return self.toe * (mean - np.sinh(before))


def _local_mean(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        sums = np.pad(values, ((_WINDOW // 2 + 1, _WINDOW // 2), (0, 0), (0, 0)), "symmetric").cumsum(axis=0)
        values = ((sums[_WINDOW:] - sums[:-_WINDOW]) / _WINDOW).swapaxes(0, 1)
    return values
