"""A camera's sensor and raw development: response curve, colour, Bayer mosaic, shot and read noise, demosaicing."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

# Where red sits in the 2x2 cell, and OpenCV's name for that layout.
LAYOUTS = {(0, 0): "RGGB", (0, 1): "GRBG", (1, 0): "GBRG", (1, 1): "BGGR"}


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Sensor:
    gamma: float
    toe: float  # linear light added before the power law, so that the curve's slope at black is finite
    to_display: np.ndarray  # 3x3: white balance, then the colour matrix
    red_at: tuple[int, int]
    demosaicing: str  # "bilinear", "edge-aware" or "gradient-corrected"

    @classmethod
    def draw(cls, rng: np.random.Generator, toe: float) -> Self:
        saturation = rng.uniform(1, 2)
        mixing = rng.dirichlet([4, 9, 3], size=3)
        colour = saturation * np.eye(3) + (1 - saturation) * mixing  # rows sum to one: grey stays grey
        balance = np.array([rng.uniform(1.2, 2.4), 1, rng.uniform(1.3, 2.8)])
        return cls(
            gamma=rng.uniform(1.8, 2.5),
            toe=toe,
            to_display=(colour * balance).astype(np.float32),
            red_at=list(LAYOUTS)[rng.integers(4)],
            demosaicing=("bilinear", "edge-aware", "gradient-corrected", "gradient-corrected")[rng.integers(4)],
        )

    def capture(self, picture: np.ndarray) -> np.ndarray:
        """The noiseless Bayer frame (HW, linear) that would develop into `picture`."""
        black, span = self._curve_ends()
        linear = cv2.pow(picture * span + black, self.gamma) - self.toe
        return mosaic(cv2.transform(linear, np.linalg.inv(self.to_display)), self.red_at)

    def develop(self, frame: np.ndarray) -> np.ndarray:
        """A Bayer frame as display values. Clipping at black gives strong noise a positive mean, as in real files."""
        linear = cv2.transform(demosaic(frame.clip(0, 1), self.red_at, self.demosaicing), self.to_display).clip(0, 1)
        black, span = self._curve_ends()
        return (cv2.pow(linear + self.toe, 1 / self.gamma) - black) / span

    def _curve_ends(self) -> tuple[float, float]:
        black = self.toe ** (1 / self.gamma)
        return black, (1 + self.toe) ** (1 / self.gamma) - black


def mosaic(picture: np.ndarray, red_at: tuple[int, int]) -> np.ndarray:
    row, column = red_at
    frame = picture[..., 1].copy()
    frame[row::2, column::2] = picture[row::2, column::2, 0]
    frame[1 - row :: 2, 1 - column :: 2] = picture[1 - row :: 2, 1 - column :: 2, 2]
    return frame


def demosaic(frame: np.ndarray, red_at: tuple[int, int], method: str) -> np.ndarray:
    variant = "_EA" if method == "edge-aware" else ""
    code = getattr(cv2, f"COLOR_Bayer{LAYOUTS[red_at]}2RGB{variant}")
    # OpenCV only repeats its outermost pixels; a mirrored border keeps the mosaic's phase.
    padded = cv2.copyMakeBorder((frame * 65535 + 0.5).astype(np.uint16), 2, 2, 2, 2, cv2.BORDER_REFLECT_101)
    camera = cv2.cvtColor(padded, code)[2:-2, 2:-2].astype(np.float32) / 65535
    if method == "gradient-corrected":
        # After Malvar, He and Cutler (2004): a missing colour borrows the detail of the one that was measured.
        neighbours = np.zeros((5, 5), np.float32)
        neighbours[2, ::4] = neighbours[::4, 2] = 0.25
        detail = 0.6 * (frame - cv2.filter2D(frame, -1, neighbours))
        measured = abs(camera - frame[..., None]) < 1e-5
        camera += np.where(measured, 0, detail[..., None])
    return camera


def expose(frame: np.ndarray, shot: float, read: float, rng: np.random.Generator) -> np.ndarray:
    """`frame` with noise of variance shot * light + read."""
    return frame + np.sqrt(shot * frame.clip(0) + read) * rng.standard_normal(frame.shape, dtype=np.float32)
