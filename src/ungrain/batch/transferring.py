"""The task of `ungrain transfer`."""

import hashlib
from pathlib import Path

import numpy as np

from ungrain import files, folders, transference
from ungrain.batch import stacks
from ungrain.batch.job import Product, model_record
from ungrain.batch.plan import Job
from ungrain.denoiser import SURVEYED_PLANES, Denoiser, Progress
from ungrain.errors import FileError, UsageError
from ungrain.files.picture import CHANNELS
from ungrain.pixels import spread


class Transferring:
    def __init__(self, generator: Denoiser, *, like: Path | None, sigma: float | Path | None, seed: int) -> None:
        """A number for `sigma` is in 8-bit levels."""
        transference.check(generator, seed)
        self._generator, self._seed = generator, seed
        self._guide, self._orientation = like or (sigma if isinstance(sigma, Path) else None), 1
        self._wanted: transference.Wanted
        if self._guide is None:
            self._wanted, noise = transference.level_map(np.full((1, 1, 1), sigma), 255), str(sigma)
        else:
            frame = folders.read_frame(self._guide)
            self._orientation, noise = frame.orientation, hashlib.sha256(frame.pixels.tobytes()).hexdigest()[:16]
            if like:
                self._wanted = transference.measure(generator, *_as_a_model_sees(frame))
            else:
                colour = frame.samples[..., : CHANNELS[frame.colour]]
                self._wanted = transference.level_map(colour, _span(self._guide))
        self.record = {"job": "transfer", **model_record(generator), "noise": noise, "seed": str(seed)}

    def targets(self, job: Job) -> list[Path]:
        if self._guide and job.target.exists() and job.target.samefile(self._guide):
            raise FileError(f"its output, {job.target}, is where the noise comes from")
        return [job.target]

    def apply(self, picture: files.Picture, progress: Progress) -> Product:
        def as_stored(upright: np.ndarray) -> np.ndarray:
            return files.turned(upright, self._orientation, picture.frames[0].orientation)

        wanted = as_stored(self._wanted) if isinstance(self._wanted, np.ndarray) else self._wanted.turned(as_stored)
        total = sum(frame.pixels.size for frame in picture.frames)

        def render(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
            def advance(share: float) -> None:
                progress(share * pixels.size / total)

            rendered = transference.render(self._generator, np.atleast_3d(pixels), wanted, self._seed, white, advance)
            return rendered.reshape(pixels.shape)

        def rendered(stack: files.Picture) -> files.Picture:
            """An 8-bit level is the same share of one white level on every plane."""
            planes = spread(stack.frames, SURVEYED_PLANES) if len(stack.frames) > 1 else []
            whites = [
                files.span(frame.loaded()) for frame in planes if frame.colour in ("grey", "rgb") and not frame.scale
            ]
            return files.transform(stack, render, max(filter(None, whites), default=None), in_blocks=False)

        return Product([(stacks.each(picture, rendered), {})])


def _as_a_model_sees(frame: files.Frame) -> tuple[np.ndarray, float | None]:
    """HWC pixels and their white level: linear light under its curve, and so on."""
    seen = []

    def note(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
        seen.append((np.atleast_3d(pixels), white))
        return pixels

    files.transform(files.Picture("", [frame]), note, in_blocks=False)
    return seen[0] if seen else (frame.samples.astype(np.uint8), None)


def _span(path: Path) -> float:
    """The range from black to white that a map's values are measured in. A map of ungrain's own says it."""
    record = files.read_record(path) or {}
    try:
        return float(record.get("span", 255))
    except ValueError as error:
        raise UsageError(f"{path} is {record['span']}, so it cannot set the level") from error
