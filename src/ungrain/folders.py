"""Sets of pictures in folders: finding them, pairing noisy ones with their references, and reading them."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ungrain import files, pixels
from ungrain.errors import FileError, UsageError, cause

Pair = tuple[Path, Path]  # noisy, clean


def walk(folder: Path, unreadable: Callable[[OSError], object], excluded: Path | None = None) -> Iterator[Path]:
    """The pictures under `folder`, in order. Hidden folders and macOS's `._` companions are not pictures."""
    visited = {os.path.realpath(excluded)} - {os.path.realpath(folder)} if excluded else set()
    for parent, children, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            children.clear()
            continue
        visited.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            if path.suffix.lower() in files.SUFFIXES and not name.startswith("._"):
                yield path


def pictures(folder: Path) -> list[Path]:
    """The pictures under `folder`, of which there must be some."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read the folder {error.filename}: {cause(error)}")

    found = list(walk(folder, refuse))
    if not found:
        raise UsageError(f"there are no pictures in {folder}")
    return found


def pairs(noisy: Path, clean: Path) -> list[Pair]:
    """Pictures matched by their place and name in two folders. Suffixes may differ."""
    return _matched(*({_name(path, folder): path for path in _distinct(folder)} for folder in (noisy, clean)))


def sidd_pairs(folder: Path) -> list[Pair]:
    """SIDD's layout: in each scene's folder, `*NOISY_SRGB*` beside `*GT_SRGB*`."""
    found = pictures(folder)
    sides = [
        {str(path.parent / path.name.upper().replace(mark, "")): path for path in found if mark in path.name.upper()}
        for mark in ("NOISY_SRGB", "GT_SRGB")
    ]
    if not any(sides):
        raise UsageError(f"no file under {folder} has NOISY_SRGB or GT_SRGB in its name")
    return _matched(*sides)


def read_frame(path: Path) -> files.Frame:
    """A file's first image, which must be grey or RGB."""
    try:
        frame = files.read(path).frames[0]
    except (FileError, OSError) as error:
        raise FileError(f"{path}: {cause(error)}") from error
    if frame.colour not in ("grey", "rgb") or frame.negative:
        raise FileError(f"{path}: only grey and RGB pictures can be used here")
    return frame


def read_alike(paths: Sequence[Path]) -> list[tuple[np.ndarray, pixels.Range]]:
    """The colour channels of pictures of one scene, as HWC, with their ranges. Those of one dtype share a range."""
    frames = [read_frame(path) for path in paths]
    arrays = [frame.samples[..., : 1 if frame.colour == "grey" else 3] for frame in frames]
    if len({array.shape[:2] for array in arrays}) > 1:
        raise FileError(f"{' and '.join(map(str, paths))} differ in size")
    found = [(array, pixels.find_range(array, frame.white)) for array, frame in zip(arrays, frames, strict=True)]
    return [(a, max((r for b, r in found if b.dtype == a.dtype), key=lambda r: r.span)) for a in arrays]


def _name(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder).with_suffix(""))


def _distinct(folder: Path) -> list[Path]:
    found: dict[str, Path] = {}
    for path in pictures(folder):
        if (other := found.setdefault(_name(path, folder), path)) != path:
            raise UsageError(f"{other} and {path} differ only in suffix, so neither can be paired")
    return list(found.values())


def _matched(noisy: dict[str, Path], clean: dict[str, Path]) -> list[Pair]:
    lone = [f"{path} has no clean partner" for name, path in noisy.items() if name not in clean]
    lone += [f"{path} has no noisy partner" for name, path in clean.items() if name not in noisy]
    refuse_all(lone)
    return [(path, clean[name]) for name, path in noisy.items()]


def refuse_all(faults: list[str]) -> None:
    """Report the first several faults of a data set, if it has any."""
    if faults:
        more = [f"and {len(faults) - 10} more"] if len(faults) > 10 else []
        raise UsageError("\n  ".join(["the data cannot be used:", *faults[:10], *more]))
