"""A camera's sensor and raw development: response curve, colour, Bayer mosaic, shot and read noise, demosaicing."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

# Where red sits in the 2x2 cell, and OpenCV's name for that layout.
LAYOUTS = {(0, 0): "RGGB", (0, 1): "GRBG", (1, 0): "GBRG", (1, 1): "BGGR"}


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


# The least and the most that a colour matrix takes from each channel's two neighbours.
_CROSSTALK = ([[0, 0.3, -0.1], [0.1, 0, 0], [-0.1, 0.35, 0]], [[0, 0.9, 0.2], [0.35, 0, 0.3], [0.1, 0.9, 0]])


@dataclass(frozen=True)
class Sensor:
    gamma: float
    toe: float | None  # light added before the power law, so that the slope at black is finite; None for sRGB's curve
    balance: np.ndarray  # the white balance's three gains
    colour: np.ndarray  # the 3x3 matrix from balanced to display primaries
    red_at: tuple[int, int]
    demosaicing: str  # "bilinear", "edge-aware" or "gradient-corrected"

    @classmethod
    def draw(cls, rng: np.random.Generator, toe: float | None, demosaicing: str | None = None) -> Self:
        crosstalk, warmth = rng.uniform(*_CROSSTALK), rng.uniform(-0.35, 0.35)
        return cls(
            gamma=rng.uniform(1.8, 2.5),
            toe=toe,
            balance=np.array([1.85 * np.exp(warmth), 1, 1.8 * np.exp(rng.normal(-1.2 * warmth, 0.1))], np.float32),
            colour=(np.diag(1 + crosstalk.sum(1)) - crosstalk).astype(np.float32),  # grey stays grey
            red_at=list(LAYOUTS)[rng.integers(4)],
            demosaicing=demosaicing or ("bilinear", "edge-aware", *["gradient-corrected"] * 3)[rng.integers(5)],
        )

    def capture(self, picture: np.ndarray) -> np.ndarray:
        """The noiseless Bayer frame (HW, linear) that would develop into `picture`."""
        return mosaic(cv2.transform(self._light(picture), np.linalg.inv(self.colour * self.balance)), self.red_at)

    def develop(self, frame: np.ndarray) -> np.ndarray:
        """A Bayer frame as display values. Clipping and the curve give strong noise a bias, as in real files."""
        balanced = frame * mosaic(np.broadcast_to(self.balance, (*frame.shape, 3)), self.red_at)
        camera = demosaic(balanced.clip(max=1), self.red_at, self.demosaicing).clip(0, 1)
        return self.shown(cv2.transform(camera, self.colour).clip(0, 1))

    def shown(self, light: np.ndarray) -> np.ndarray:
        """The response curve."""
        if self.toe is None:
            return np.where(light < 0.0031308, 12.92 * light, 1.055 * cv2.pow(light, 1 / 2.4) - 0.055)
        black, span = self._curve_ends(self.toe)
        return (cv2.pow(light + self.toe, 1 / self.gamma) - black) / span

    def _light(self, shown: np.ndarray) -> np.ndarray:
        if self.toe is None:
            return np.where(shown < 0.04045, shown / 12.92, cv2.pow((shown + 0.055) / 1.055, 2.4))
        black, span = self._curve_ends(self.toe)
        return cv2.pow(shown * span + black, self.gamma) - self.toe

    def _curve_ends(self, toe: float) -> tuple[float, float]:
        black = toe ** (1 / self.gamma)
        return black, (1 + toe) ** (1 / self.gamma) - black


def mosaic(picture: np.ndarray, red_at: tuple[int, int]) -> np.ndarray:
    row, column = red_at
    frame = picture[..., 1].copy()
    frame[row::2, column::2] = picture[row::2, column::2, 0]
    frame[1 - row :: 2, 1 - column :: 2] = picture[1 - row :: 2, 1 - column :: 2, 2]
    return frame


def demosaic(frame: np.ndarray, red_at: tuple[int, int], method: str) -> np.ndarray:
    """Only the gradient-corrected method takes values below black as they are; the others clip them."""
    if method == "gradient-corrected":
        return _gradient_corrected(frame, red_at)
    variant = "_EA" if method == "edge-aware" else ""
    code = getattr(cv2, f"COLOR_Bayer{LAYOUTS[red_at]}2RGB{variant}")
    # OpenCV only repeats its outermost pixels; a mirrored border keeps the mosaic's phase.
    levels = (frame.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
    padded = cv2.copyMakeBorder(levels, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)
    return cv2.cvtColor(padded, code)[2:-2, 2:-2].astype(np.float32) / 65535


def _mirrored(quarter: list[list[float]]) -> np.ndarray:
    return np.pad(np.array(quarter, np.float32) / 8, (0, 2), "reflect")


# Malvar, He and Cutler (2004), Fig. 2: a missing colour borrows the detail of the one that was measured.
_GREEN = _mirrored([[0, 0, -1], [0, 0, 2], [-1, 2, 4]])
_ALONG_ROW = _mirrored([[0, 0, 0.5], [0, -1, 0], [-1, 4, 5]])
_DIAGONAL = _mirrored([[0, 0, -1.5], [0, 2, 0], [-1.5, 0, 6]])


def _gradient_corrected(frame: np.ndarray, red_at: tuple[int, int]) -> np.ndarray:
    green, across, down, diagonal = (cv2.filter2D(frame, -1, k) for k in (_GREEN, _ALONG_ROW, _ALONG_ROW.T, _DIAGONAL))
    row, column = red_at
    sites = {
        (row, column): (frame, green, diagonal),
        (row, 1 - column): (across, frame, down),
        (1 - row, column): (down, frame, across),
        (1 - row, 1 - column): (diagonal, green, frame),
    }
    picture = np.empty((*frame.shape, 3), np.float32)
    for (top, left), planes in sites.items():
        picture[top::2, left::2] = np.dstack([plane[top::2, left::2] for plane in planes])
    return picture


def expose(frame: np.ndarray, shot: float, read: float, rng: np.random.Generator) -> np.ndarray:
    """`frame` with noise of variance shot * light + read."""
    return frame + np.sqrt(shot * frame.clip(0) + read) * rng.standard_normal(frame.shape, dtype=np.float32)
