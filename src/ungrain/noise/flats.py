"""Samples of a picture's noise, taken where its scene is flat. No model is asked, so no kind of noise is missed."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ungrain import pixels

CELL = 8
_REACH = 12.0  # pixels; whatever varies more slowly than this is taken for the scene
_TOLERATED = 0.55  # doubt above the best patches'; up to here, about a fifth of a patch's power is not noise
_BLOCK = 512


class Flats(NamedTuple):
    """Square patches, as N x side x side x channels."""

    noise: np.ndarray
    base: np.ndarray  # the smooth scene under the noise
    doubt: np.ndarray  # for each patch; the higher, the likelier that its noise holds some of the scene

    def take(self, chosen: np.ndarray) -> "Flats":
        return Flats(*(part[chosen] for part in self))

    def lowest(self, count: int) -> "Flats":
        """The patches of least doubt, in their order."""
        return self.take(np.sort(np.argsort(self.doubt)[:count]))


def joined(parts: list[Flats]) -> Flats:
    return Flats(*map(np.concatenate, zip(*parts, strict=True)))


def blocks(picture: np.ndarray, levels: pixels.Range, most: int) -> list[np.ndarray]:
    """Up to `most` parts of an HWC picture, spread over it, in 0..1. Holes and transparent pixels are NaN."""
    cuts = (np.linspace(0, extent, -(-extent // _BLOCK) + 1).astype(int) for extent in picture.shape[:2])
    rows, columns = ([slice(*pair) for pair in sliding_window_view(cut, 2)] for cut in cuts)
    found = []
    for index in np.random.default_rng(0).permutation(len(rows) * len(columns))[:most]:
        colour, alpha = pixels.split_alpha(picture[rows[index // len(columns)], columns[index % len(columns)]])
        unit, holes = pixels.to_unit(colour, levels), pixels.find_holes(colour, alpha)
        found.append(unit if holes is None else np.where(holes, np.float32("nan"), unit))
    return found


def find(parts: list[np.ndarray], side: int) -> Flats:
    """Every usable patch of one picture's `blocks`. `side` is a multiple of 2 * CELL."""
    empty = np.empty((0, side, side, parts[0].shape[2]), np.float32)
    found = joined([Flats(empty, empty, np.empty(0)), *(_patches(p, side) for p in parts if min(p.shape[:2]) >= side)])
    if not len(found.doubt):
        return found
    # Texture only ever adds power, so the quietest patches of each brightness are the purest.
    power, shade = np.square(found.noise).mean((1, 2, 3)), np.sqrt(found.base.mean((1, 2, 3)).clip(0))
    bins = (shade / 0.04).astype(int) + 1
    lowest = np.full(bins.max() + 2, 16 * power.min())
    np.minimum.at(lowest, bins, power)
    floor = np.min([lowest[bins + step] for step in (-1, 0, 1)], 0)
    return found._replace(doubt=found.doubt + np.log(power / floor))


def purest(candidates: Flats) -> Flats:
    """Of one camera's patches, those that hold little but noise.

    The quietest give the noise's share of power in each band. Another exposure raises every band alike, and a scene
    does not, so what a patch has beyond its least raised band is scene.
    """
    bands = _band_powers(candidates.noise)
    power = bands.sum(1)
    quietest = np.argsort(candidates.doubt + np.log(power))[: max(3, len(power) // 40)]
    usual = np.median(bands[quietest], 0)
    raised = np.where(usual > 0.01 * usual.sum(), bands / (usual + 1e-20), np.inf).min(1)
    doubt = candidates.doubt + np.log(power / (raised * usual.sum() + 1e-20))
    return candidates._replace(doubt=doubt).take(doubt <= np.quantile(doubt, 0.005) + _TOLERATED)


def _band_powers(noise: np.ndarray) -> np.ndarray:
    """For each patch, the power of its brightness and of its colour in each of four octaves."""
    powers = []
    for _ in range(4):
        brightness = noise.mean(3, keepdims=True)
        powers.append([np.square(part).mean((1, 2, 3)) for part in (brightness, noise - brightness)])
        noise = (noise[:, ::2, ::2] + noise[:, 1::2, ::2] + noise[:, ::2, 1::2] + noise[:, 1::2, 1::2]) / 4
    return -np.diff(powers, axis=0, append=0).reshape(8, -1).T


def _patches(part: np.ndarray, side: int) -> Flats:
    rows, columns, count = part.shape[0] // CELL, part.shape[1] // CELL, side // CELL
    part = part[: rows * CELL, : columns * CELL]
    # The mean of each cell's middle values: like a median it survives clipping at black, and it is not quantised.
    cells = np.sort(part.reshape(rows, CELL, columns, CELL, -1).transpose(0, 2, 4, 1, 3).reshape(rows, columns, -1, 64))
    centres = cells[..., 20:44].mean(3)

    step = count // 2
    smoother = _smoother(side)
    base = smoother @ sliding_window_view(centres, (count, count), (0, 1))[::step, ::step] @ smoother.T
    noise = sliding_window_view(part, (side, side), (0, 1))[:: step * CELL, :: step * CELL] - base
    noise, base = (stack.reshape(-1, *stack.shape[2:]) for stack in (noise, base))

    # An edge or an object shows as coarse detail, and as power that is uneven over the patch.
    def pooled(values: np.ndarray, size: int) -> np.ndarray:
        means = np.eye(side // size, dtype=np.float32).repeat(size, 1) / size
        return means @ values @ means.T

    local = pooled(np.square(noise).mean(1), 2 * CELL)
    power = local.mean((1, 2))
    usable = local.min((1, 2)) > 1e-12  # not NaN, and nowhere blank, as burnt-out areas and borders are
    with np.errstate(all="ignore"):
        coarse = np.square(pooled(noise.mean(1), CELL)).mean((1, 2)) / power
        doubt = 0.5 * np.log(coarse + 0.01) + 2 * np.log(local).std((1, 2))
    return Flats(np.moveaxis(noise[usable], 1, 3), np.moveaxis(base[usable], 1, 3), doubt[usable])


def _smoother(side: int) -> np.ndarray:
    """From cells to pixels along one axis, by a straight line fitted around each pixel. A slope passes unchanged."""
    offsets = (np.arange(CELL // 2, side, CELL) - 0.5) - np.arange(side)[:, None]
    weights = np.exp(-0.5 * (offsets / _REACH) ** 2)
    first, second = ((weights * offsets**order).sum(1, keepdims=True) for order in (1, 2))
    fitted = weights * (second - first * offsets)
    return (fitted / fitted.sum(1, keepdims=True)).astype(np.float32)
