"""Scaling for stacks, and for data that has no black or white of its own: a microscope's or a telescope's.

A relative range follows a change of gain or pedestal exactly, so the units cannot matter.
"""

from typing import NamedTuple

import numpy as np

from ungrain import pixels
from ungrain.pixels import Range

NOISES_IN_SPAN = (10, 200)  # the least and the most; what is brighter than that lies above white
_CELL, _CELLS = 8, 48  # a picture is judged by up to 48 x 48 cells of 8 x 8 pixels

Plane = tuple[np.ndarray, np.ndarray | None]  # HWC colour, and any alpha


class Survey(NamedTuple):
    means: np.ndarray  # of each cell, as rows x columns x channels; NaN where a cell has holes
    noise: float  # roughly; of the finest grain
    fill: float | None = None  # the value of a blank border, as alignment and stitching leave

    def quantiles(self, *shares: float) -> np.ndarray:
        known = self.means[np.isfinite(self.means)]
        return np.quantile(known, shares) if known.size else np.zeros(len(shares))


def likeness(picture: np.ndarray) -> np.ndarray:
    """Cells from all over an HWC picture, side by side: a small picture with the same survey."""
    rows, columns = (
        np.linspace(0, extent - min(extent, _CELL), np.clip(extent // _CELL, 1, _CELLS)).astype(int)[:, None]
        + np.arange(min(extent, _CELL))
        for extent in picture.shape[:2]
    )
    return picture[np.ix_(rows.ravel(), columns.ravel())]


def survey(colour: np.ndarray, alpha: np.ndarray | None = None) -> Survey:
    small = likeness(colour)
    cells = small.astype(np.float64)
    if (holes := pixels.find_holes(small, None if alpha is None else likeness(alpha))) is not None:
        cells[holes] = np.nan
    lowest = cells == np.fmin.reduce(cells, None)
    rest = ~lowest & np.isfinite(cells)
    # The zeros of sparse counts are no border: the other values do not form solid areas, or lie within the noise.
    if lowest.mean() > 0.003 and (rest[1:] & rest[:-1]).sum() > 0.7 * rest.sum():
        without, fill = _surveyed(np.where(lowest, np.nan, cells)), cells[lowest][0]
        if without.noise and fill < np.quantile(cells[rest], 0.01) - 6 * without.noise:
            return without._replace(fill=fill)
    return _surveyed(cells)


def _surveyed(small: np.ndarray) -> Survey:
    height, width = (min(extent, _CELL) for extent in small.shape[:2])
    cells = small.reshape(len(small) // height, height, -1, width, small.shape[2])
    with np.errstate(all="ignore"):
        size = np.nan_to_num(abs(cells)).max() or 1  # so that squares stay in range
        twist = (cells[:, 2:, :, 2:] - cells[:, :-2, :, 2:] - cells[:, 2:, :, :-2] + cells[:, :-2, :, :-2]) / (2 * size)
        powers = _known_mean(twist**2)
        powers = powers[powers > 1e-24]  # blank borders and burnt-out areas say nothing of the noise
        return Survey(_known_mean(cells / size) * size, float(np.sqrt(np.median(powers)) * size) if powers.size else 0)


def _known_mean(cells: np.ndarray) -> np.ndarray:
    return np.nansum(cells, (1, 3)) / np.isfinite(cells).sum((1, 3))


def relative_range(found: Survey, usual: Range | None = None) -> Range:
    """From just under the background to the bright areas, but never far from the noise's own scale.

    A plane of a stack takes the stack's `usual` range, as far as its own values allow.
    """
    low, middle, high = map(float, found.quantiles(0.02, 0.5, 0.99))
    least, most = (count * found.noise for count in NOISES_IN_SPAN)
    span = min(max(1.15 * (high - low), least), most or np.inf) or abs(low) or 1
    black = max(low - 0.05 * span, middle - 0.9 * span)
    if usual:
        black, span = np.clip(usual.black, black - span / 4, black + span / 8), np.clip(usual.span, span / 2, span * 2)
    return Range(float(black), float(black + span), open=True)


class Scale:
    """Finds the range of each plane of a stack so that it does not flicker, given the colour and alpha of a few."""

    def __init__(self, samples: list[Plane], white: float | None, relative: bool) -> None:
        self._white, self._relative, self._usual = white, relative, None
        if len(samples) > 1 and relative:
            black, span = np.median([(r.black, r.span) for r in (relative_range(survey(*s)) for s in samples)], 0)
            self._usual = Range(black, black + span)
        elif len(samples) > 1:
            self._usual = max((pixels.find_range(colour, white, alpha) for colour, alpha in samples), key=_span)

    def of(self, colour: np.ndarray, alpha: np.ndarray | None) -> tuple[Range, Survey | None]:
        """The range and, for a relative model, the survey behind it."""
        if self._relative:
            found = survey(colour, alpha)
            return relative_range(found, self._usual), found
        own = pixels.find_range(colour, self._white, alpha)
        return self._usual if self._usual and own.span < 1.5 * self._usual.span else own, None


def _span(levels: Range) -> float:
    return levels.span


def lone_outliers(plane: np.ndarray, noise: float) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Where an HW plane has hot or dead pixels, and the median of each one's neighbours."""
    padded = np.pad(plane, 1, "reflect")
    with np.errstate(invalid="ignore", over="ignore"):
        rows, columns = np.nonzero(abs(np.diff(padded[1:-1], 2)) > 24 * noise)
        around = np.stack([padded[rows + r, columns + c] for r, c in np.ndindex(3, 3) if (r, c) != (1, 1)])
        low, high, own = around.min(0), around.max(0), plane[rows, columns]
        lone = np.maximum(own - high, low - own) > np.maximum(5 * (high - low), 12 * noise)
    return (rows[lone], columns[lone]), np.median(around[:, lone], 0)


def is_faint(colour: np.ndarray, alpha: np.ndarray | None = None) -> bool:
    """Whether HWC colour is like an astronomy camera's: mostly a background that a screen would show as flat."""
    if colour.dtype == np.uint8:
        return False
    found = survey(colour, alpha)
    known = found.means[np.isfinite(found.means).all(2)]
    if not (found.noise and known.size):
        return False
    spread = np.diff(np.quantile(known, [0.02, 0.75], axis=0), axis=0).max() + 2 * found.noise
    levels = pixels.find_range(colour, None, alpha)
    top = max(float(levels.span), float(np.fmax.reduce(colour[::2, ::2], None)) - levels.black)
    return bool(spread < 30 * found.noise and np.isfinite(top) and (found.noise < top / 700 or spread < top / 100))


def are_unrelated(colour: np.ndarray) -> bool:
    """Whether three channels show different things, as stains do, where a photograph's show the same edges."""
    if colour.dtype == np.uint8 or colour.shape[2] != 3:
        return False
    found = survey(colour)
    steps = np.diff(found.means, axis=1).reshape(-1, 3)
    steps = steps[np.isfinite(steps).all(1)]
    if len(steps) < 20 or steps.std(0).max() <= found.noise or not steps.std(0).all():
        return False
    return bool(np.corrcoef(steps.T)[np.triu_indices(3, 1)].mean() < 0.3)
