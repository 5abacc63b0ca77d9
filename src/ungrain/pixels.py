"""Between a user's pixels, in their own type and units, and the network's float32 in 0..1."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from ungrain.errors import UsageError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_Item = TypeVar("_Item")
_DEPTHS = (8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
_SAMPLES = 256  # along each axis, to find a float picture's range
_BAND_SAMPLES = 1 << 18
_LOWEST, _HIGHEST, _HIGHEST_OPEN = -1.5, 2.5, 6  # all that training shows a network


class Range(NamedTuple):
    black: float
    white: float
    open: bool = False  # values may lie any distance above white, where the network sees their logarithm

    @property
    def span(self) -> float:
        return self.white - self.black


def spread(items: list[_Item], most: int) -> list[_Item]:
    """Up to `most` of the items, evenly from first to last."""
    return items if len(items) <= most else [items[i] for i in np.linspace(0, len(items) - 1, most).astype(int)]


def sparse(picture: np.ndarray, most: int) -> np.ndarray:
    """An even grid of up to `most` pixels each way."""
    return picture[:: math.ceil(picture.shape[0] / most), :: math.ceil(picture.shape[1] / most)]


def middle(picture: np.ndarray, side: int) -> np.ndarray:
    top, left = (max(0, (extent - side) // 2) for extent in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def bands(picture: np.ndarray) -> Iterator[slice]:
    """Runs of rows small enough for temporary copies not to matter."""
    rows = max(1, _BAND_SAMPLES // picture[0].size)
    return (slice(top, top + rows) for top in range(0, len(picture), rows))


def split_alpha(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (picture, None) if picture.shape[2] % 2 else (picture[..., :-1], picture[..., -1:])


def check_white(white: float | None) -> None:
    if white is not None and not 0 < white < math.inf:
        raise UsageError(f"white must be a positive number, not {white}")


def find_range(picture: np.ndarray, white: float | None = None, alpha: np.ndarray | None = None) -> Range:
    """The values that stand for black and white in an HWC picture. docs/python.md states the rule."""
    if white is not None:
        return Range(0, white)
    if picture.dtype == np.uint8:
        return Range(0, 255)
    colour, alpha = split_alpha(picture) if alpha is None else (picture, alpha)
    if picture.dtype.kind != "f":
        shown = True if alpha is None else alpha != 0
        low = 0 if picture.dtype.kind == "u" else int(colour.min(initial=0, where=shown))
        return _whole_range(low, int(colour.max(initial=0, where=shown)))

    grid = sparse(colour, _SAMPLES)
    shown = np.isfinite(grid) & (True if alpha is None else sparse(alpha, _SAMPLES) != 0)
    values = grid[shown].astype(np.float64)
    if not values.any():
        return Range(0, 1)
    top = float(np.quantile(values, 0.999))
    if top > 2 and (values == values.round()).all():  # a float copy of an integer picture
        return _whole_range(min(0, int(values.min())), int(top))

    # Means of several values show where the picture lies, apart from its noise.
    run = min(24, values.size)
    low, high = np.quantile(values[: values.size // run * run].reshape(-1, run).mean(1), [0.02, 0.75])
    if low < -0.25 * abs(top):
        black = float(np.quantile(values, 0.001))
        return Range(black, top if top > black else black + abs(black))
    return Range(0, 1) if (high <= 1.2 and top >= 1 / 32) or top <= 0 else Range(0, top)


def _whole_range(low: int, high: int) -> Range:
    return Range(low, low + next((2**depth - 1 for depth in _DEPTHS if high - low < 2**depth), high - low))


def _working_type(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32)


def to_unit(pixels: np.ndarray, levels: Range) -> np.ndarray:
    """As float32, with black at 0 and white at 1. Whatever is not finite stays so."""
    unit = scaled(pixels, levels)
    if levels.open:
        above = unit > 1
        unit[above] = 1 + np.log(unit[above])
    if levels.open or pixels.dtype != np.uint8:
        unit.clip(_LOWEST, _HIGHEST_OPEN if levels.open else _HIGHEST, out=unit)
    return unit.astype(np.float32, copy=False)


def noise_gain(pixels: np.ndarray, levels: Range) -> np.ndarray:
    """What a network's outputs are multiplied by under an open range. Above white it grows as photon noise does.

    The network gives the noise itself, not that of the logarithm. So nothing is inverted, and no flux is bent.
    """
    return np.sqrt(np.fmin(np.fmax(scaled(pixels, levels), 1), 1e12)).astype(np.float32, copy=False)


def scaled(pixels: np.ndarray, levels: Range) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        unit = pixels.astype(_working_type(pixels.dtype), order="C")
        if levels.black:
            unit -= levels.black
        unit /= levels.span
    return unit


def find_holes(colour: np.ndarray, alpha: np.ndarray | None) -> np.ndarray | None:
    """Where values say nothing of the scene, being transparent or not finite. None if nowhere."""
    holes = ~np.isfinite(colour) if colour.dtype.kind == "f" else np.False_
    if alpha is not None:
        holes = holes | (alpha == 0)
    return np.broadcast_to(holes, colour.shape) if holes.any() else None


def fill_holes(unit: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Grow the picture 32 pixels into its holes, so that what they held cannot reach their neighbours."""
    unit, known = np.where(holes, np.float32(0), unit), ~holes
    for reach in (1, 1, 2, 4, 8, 16):
        total, count = sum_around(unit, reach), sum_around(known.astype(np.uint8), reach)
        np.divide(total, count, out=unit, where=~known & (count > 0))
        known = count > 0
        if known.all():
            break
    return unit


def sum_around(values: np.ndarray, reach: int) -> np.ndarray:
    """Each value plus the eight that lie `reach` away."""
    rows = values.copy()
    rows[reach:] += values[:-reach]
    rows[:-reach] += values[reach:]
    total = rows.copy()
    total[:, reach:] += rows[:, :-reach]
    total[:, :-reach] += rows[:, reach:]
    return total


def subtract(pixels: np.ndarray, noise: np.ndarray, span: float, within: Range | None, out: np.ndarray) -> None:
    """Write `pixels` less `noise * span` to `out`. No value leaves the range `within`, or goes further out of it."""
    working = _working_type(pixels.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        result = np.multiply(noise, -span, dtype=working)
        result += pixels
        limits = np.finfo(pixels.dtype) if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype)
        ends = (within.black, within.white) if within else (limits.min, limits.max)
        low, high = (working.type(value) for value in (ends[0], min(ends[1], float(limits.max))))
        if pixels.dtype.kind != "f" and pixels.itemsize == 8:  # the largest such integer rounds up as a float
            high = np.nextafter(high, 0)
        if ends == (limits.min, limits.max):
            result.clip(low, high, out=result)
        else:
            result.clip(np.minimum(pixels, low), np.maximum(pixels, high), out=result)
        out[...] = result if pixels.dtype.kind == "f" else np.rint(result, out=result)
