"""From a frame's stored samples to plain colour in floats. Nothing is clipped, so every step can be reversed."""

from collections.abc import Callable

import numpy as np

from ungrain.files.metadata.colour import srgb_from_linear, srgb_to_linear
from ungrain.files.picture import CHANNELS, Frame
from ungrain.pixels import bands, sparse

# Rows are X, Y and Z of linear sRGB under D50, each divided by the white point's.
_XYZ = np.array([[0.45226, 0.39935, 0.14839], [0.22250, 0.71688, 0.06062], [0.01688, 0.11767, 0.86545]], np.float32)
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
# CIE 15: (fx, fy, fz) from L / 100, a / 255 and b / 255, and the value of f below which it is a straight line.
_LAB = np.array([[100 / 116, 255 / 500, 0], [100 / 116, 0, 0], [100 / 116, 0, -255 / 200]], np.float32)
_LAB_BLACK = 16 / 116
_LAB_KNEE = 6 / 29


def _mix(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,...j->...i", matrix, values)


def _lab_to_rgb(lab: np.ndarray) -> np.ndarray:
    f = _mix(_LAB, lab) + _LAB_BLACK
    xyz = np.where(f > _LAB_KNEE, f * f * f, 3 * _LAB_KNEE**2 * (f - _LAB_BLACK))
    return srgb_from_linear(_mix(np.linalg.inv(_XYZ), xyz))


def _rgb_to_lab(rgb: np.ndarray) -> np.ndarray:
    xyz = _mix(_XYZ, srgb_to_linear(rgb))
    f = np.where(xyz > _LAB_KNEE**3, np.cbrt(xyz), xyz / (3 * _LAB_KNEE**2) + _LAB_BLACK)
    return _mix(np.linalg.inv(_LAB), f - _LAB_BLACK)


Mapping = Callable[[np.ndarray], np.ndarray]
# The spaces of one lightness and two chroma channels: to RGB, and back.
OPPONENT: dict[str, tuple[Mapping, Mapping]] = {
    "lab": (_lab_to_rgb, _rgb_to_lab),
    "icclab": (_lab_to_rgb, _rgb_to_lab),
    "ycbcr": (lambda values: _mix(np.linalg.inv(_YCBCR), values), lambda rgb: _mix(_YCBCR, rgb)),
}


def unwrap(frame: Frame, colour: np.ndarray) -> np.ndarray:
    """Lab's signed chroma as numbers centred on half the range, which rise with their meaning. Its own inverse."""
    if frame.colour != "lab":
        return colour
    sign = 1 << (frame.bits - 1)
    return colour ^ np.array([0, sign, sign], colour.dtype)


def opacity(frame: Frame, block: np.ndarray) -> np.ndarray | None:
    """The alpha of a block of the frame's samples, as HW1 in 0..1."""
    if frame.alpha is not None:
        return (block[..., frame.alpha, None] / frame.full_scale).astype(np.float32)
    if frame.key is not None:
        return (block != frame.key).any(axis=2, keepdims=True).astype(np.float32)
    return None


def unpack(frame: Frame, block: np.ndarray, alpha: np.ndarray | None, level: float) -> np.ndarray:
    """The colour channels with `level` at 1, chroma centred on 0, alpha divided out and larger values lighter."""
    colour = unwrap(frame, block[..., : CHANNELS[frame.colour]])
    values = np.divide(colour, float(level), dtype=np.result_type(colour, np.float32)).astype(np.float32, copy=False)
    if frame.colour in OPPONENT:
        values[..., 1:] -= (level + 1) / 2 / level
    if frame.premultiplied and alpha is not None:
        np.divide(values, alpha, out=values, where=alpha > 0)
    return 1 - values if frame.negative else values


def finite_range(pixels: np.ndarray) -> tuple[float, float]:
    """The least and greatest finite values, or zeros if there is none."""
    parts = (pixels[rows][np.isfinite(pixels[rows])] for rows in bands(pixels))
    ends = [float(end) for part in parts if part.size for end in (part.min(), part.max())] or [0.0]
    return min(ends), max(ends)


def sample(pixels: np.ndarray) -> np.ndarray:
    """The finite values of an even grid of at most 512 x 512 pixels."""
    grid = sparse(pixels, 512).astype(np.float64)
    return grid[np.isfinite(grid)]


def mostly_unit(pixels: np.ndarray) -> bool:
    """Whether these are floats with white at 1, though highlights may lie far above."""
    if pixels.dtype.kind != "f":
        return False
    values = sample(pixels)
    return bool(np.count_nonzero(np.abs(values) <= 1) >= 0.75 * values.size)
