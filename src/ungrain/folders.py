"""Sets of pictures in folders: finding them, pairing noisy ones with their references, and reading them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ungrain import files, pixels
from ungrain.errors import FileError, UsageError, cause

Pair = tuple[Path, Path]  # noisy, clean
Scene = list[tuple[np.ndarray, pixels.Range]]  # the HWC colour channels of each picture of it, with their range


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
    with _opened(path) as frames:
        return _plain(frames[0])


def read_alike(paths: Sequence[Path]) -> Scene:
    """The first image of each file of one scene."""
    return _alike([read_frame(path) for path in paths], paths)


def planes_alike(paths: Sequence[Path], most: int | None = None) -> Iterator[Scene]:
    """As `read_alike`, for each plane of stacks in turn, or for up to `most` of them."""
    with ExitStack() as stack:
        stacks = [stack.enter_context(_opened(path)) for path in paths]
        if len(set(map(len, stacks))) > 1:
            raise FileError(f"{' and '.join(map(str, paths))} differ in their number of planes")
        for frames in pixels.spread(list(zip(*stacks, strict=True)), most or len(stacks[0])):
            yield _alike([_plain(frame) for frame in frames], paths)


def count_planes(paths: Sequence[Path]) -> int:
    count = 0
    for path in paths:
        with _opened(path) as frames:
            count += len(frames)
    return count


@contextmanager
def _opened(path: Path) -> Iterator[list[files.Frame]]:
    try:
        with files.opened(path) as picture:
            frames = picture.frames[:1] if picture.animated or picture.format == "JPEG" else picture.frames
            if any(frame.colour not in ("grey", "rgb") or frame.negative for frame in frames):
                raise FileError("only grey and RGB pictures can be used here")
            yield frames
    except (FileError, OSError) as error:
        raise FileError(cause(error) if str(path) in cause(error) else f"{path}: {cause(error)}") from error


def _plain(frame: files.Frame) -> files.Frame:
    """In its stated units, with NaN for blanks. A colour mosaic has each filter's pixels in a quarter of its own."""
    frame = frame.measured().loaded()
    if not frame.mosaic:
        return frame
    even = frame.pixels[: len(frame.pixels) // 2 * 2, : frame.pixels.shape[1] // 2 * 2]
    return replace(frame, pixels=np.block([[even[r::2, c::2] for c in (0, 1)] for r in (0, 1)]), mosaic=False)


def _alike(frames: list[files.Frame], paths: Sequence[Path]) -> Scene:
    """Pictures share a range if they have one dtype, or if their values show that they have the same units."""
    arrays = [frame.samples[..., : 1 if frame.colour == "grey" else 3] for frame in frames]
    if len({array.shape[:2] for array in arrays}) > 1:
        raise FileError(f"{' and '.join(map(str, paths))} differ in size")
    ranges = [pixels.find_range(array, frame.white) for array, frame in zip(arrays, frames, strict=True)]
    if len(arrays) > 1:
        first, second = (np.nan_to_num(array[::4, ::4]).mean(dtype=np.float64) for array in arrays)
        if arrays[0].dtype == arrays[1].dtype or np.isclose(first, second, rtol=0.3, atol=0):
            ranges = [max(ranges, key=lambda each: each.span)] * 2
    return list(zip(arrays, ranges, strict=True))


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
