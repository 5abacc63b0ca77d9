"""Tile geometry: which parts of a picture the network sees, and which part of each answer is kept."""

import math
from itertools import pairwise, product
from typing import NamedTuple


class Span(NamedTuple):
    """A tile's extent along one axis."""

    seen: slice  # in the picture; it may pass the end by less than the alignment, where it is padded
    kept: slice  # in the picture
    inner: slice  # `kept`, in the tile's own coordinates


class Tile(NamedTuple):
    rows: Span
    columns: Span


def plan(height: int, width: int, *, alignment: int, margin: int, area: int, workers: int = 1) -> list[Tile]:
    """Equal tiles of at most about `area` pixels whose kept parts cover the picture once, in the least time."""
    margin = _round_up(margin, alignment)
    least = 4 * margin + alignment  # a smaller tile would be mostly margin
    area = max(area, least**2)

    def size(extent: int, count: int) -> int:
        return _round_up(math.ceil((_round_up(extent, alignment) + 2 * margin * (count - 1)) / count), alignment)

    def fewest(extent: int, side: int) -> int:
        side = max(side, least) // alignment * alignment
        return max(1, math.ceil((_round_up(extent, alignment) - 2 * margin) / (side - 2 * margin)))

    grids = []
    for rows in range(1, fewest(height, least) + 1):
        if size(height, rows) * min(least, size(width, 1)) <= area:
            needed = fewest(width, area // size(height, rows))
            most = min(needed + workers - 1, fewest(width, least))
            grids += [(rows, columns) for columns in range(needed, most + 1)]
    rows, columns = min(grids, key=lambda g: math.ceil(g[0] * g[1] / workers) * size(height, g[0]) * size(width, g[1]))
    down = _spans(height, size(height, rows), alignment, margin)
    across = _spans(width, size(width, columns), alignment, margin)
    return [Tile(*spans) for spans in product(down, across)]


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _spans(extent: int, size: int, alignment: int, margin: int) -> list[Span]:
    last = _round_up(extent, alignment) - size
    starts = [*range(0, last, size - 2 * margin), last] if last else [0]
    cuts = [0, *((before + size + after) // 2 for before, after in pairwise(starts)), extent]
    return [
        Span(slice(start, start + size), slice(low, high), slice(low - start, high - start))
        for start, (low, high) in zip(starts, pairwise(cuts), strict=True)
    ]
