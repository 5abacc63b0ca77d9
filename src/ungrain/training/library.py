"""A source's picture files, read lazily, so that a set larger than memory works."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ungrain import files, folders, pixels
from ungrain.errors import FileError, cause
from ungrain.training.recipe import Source

MEMORY = 1 << 30  # bytes of decoded pictures that one source keeps


class Library:
    """Patches come from a pool of decoded pictures. If the set is larger, the pool slides through it step by step."""

    def __init__(self, source: Source, root: Path, side: int, patches: int) -> None:
        """`patches` of `side` pixels are drawn in each step."""
        self._items: list[tuple[Path, ...]]
        if source.sidd:
            self._items = list(folders.sidd_pairs(root / source.sidd))
        elif source.noisy and source.clean:
            self._items = list(folders.pairs(root / source.noisy, root / source.clean))
        else:
            self._items = [(path,) for path in folders.pictures(root / str(source.clean or source.noisy))]
        area = sum(_checked_areas(self._items, side)) / len(self._items)
        self._order = np.random.default_rng(0).permutation(len(self._items))
        # Three channels of up to two bytes.
        self._pool = int(np.clip(MEMORY // (6 * area * len(self._items[0])), 1, len(self._items)))
        self._steps_each = area / (patches * side**2)  # so a picture yields about its own area before it leaves
        self._load = lru_cache(self._pool + 1)(self._read)

    def pick(self, step: int, rng: np.random.Generator) -> list[tuple[np.ndarray, pixels.Range]]:
        """A random clean picture, or a noisy and a clean one, each as HWC with its range."""
        index = int(step / self._steps_each) + rng.integers(self._pool)
        return self._load(self._order[index % len(self._items)])

    def _read(self, index: int) -> list[tuple[np.ndarray, pixels.Range]]:
        return folders.read_alike(self._items[index])


def _checked_areas(items: list[tuple[Path, ...]], side: int) -> list[int]:
    areas, faults = [], []
    for item in items:
        sizes = []
        for path in item:
            try:
                sizes.append(files.sizes(path)[0])
            except (FileError, OSError) as error:
                faults.append(f"{path}: {cause(error)}")
        if len(set(sizes)) > 1:
            faults.append(" but ".join(f"{path} is {w} x {h}" for path, (w, h) in zip(item, sizes, strict=True)))
        elif sizes and min(sizes[0]) < side:
            faults.append(f"{item[0]} is {sizes[0][0]} x {sizes[0][1]}, smaller than the batch's side of {side}")
        elif sizes:
            areas.append(sizes[0][0] * sizes[0][1])
    folders.refuse_all(faults)
    return areas
