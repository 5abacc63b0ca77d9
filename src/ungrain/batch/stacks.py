"""The frames of a file that are planes of one stack, and so share their scaling."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from ungrain import files
from ungrain.denoiser import SURVEYED_PLANES
from ungrain.pixels import spread
from ungrain.request import Stack
from ungrain.scaling import likeness


def of(picture: files.Picture) -> list[list[files.Frame]]:
    found = defaultdict(list)
    for frame in picture.frames:
        found[frame.series, frame.pixels.shape, frame.pixels.dtype].append(frame)
    return list(found.values())


def each(picture: files.Picture, change: Callable[[files.Picture], files.Picture]) -> files.Picture:
    """The picture with `change` applied to each of its stacks."""
    changed: dict[files.Frame, files.Frame] = {}
    notes = picture.notes
    for stack in of(picture):
        result = change(replace(picture, frames=stack, notes=()))
        changed |= zip(stack, result.frames, strict=True)
        notes += result.notes
    return replace(picture, frames=[changed[frame] for frame in picture.frames], notes=notes)


def sampled(stack: list[files.Frame]) -> Stack | None:
    """Small likenesses of a few planes, from which the scaling is found. None if the planes are not seen as stored."""
    first = stack[0]
    plain = len(stack) > 1 and first.white != 1 and not (first.key or first.negative or first.mosaic)
    return Stack([likeness(frame.loaded().samples) for frame in spread(stack, SURVEYED_PLANES)]) if plain else None
