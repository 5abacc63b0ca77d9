"""One file from input to output, with every guarantee that a run gives."""

import hashlib
import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ungrain import __version__, files
from ungrain.atomic import replacing
from ungrain.batch import noise_map
from ungrain.batch.plan import Job, Outcome
from ungrain.denoiser import Denoiser, Progress, Strength
from ungrain.errors import FileError, cause
from ungrain.pixels import middle, split_alpha

_SUMMARY_SAMPLES = 250_000  # of the noise map, over all frames
_SUMMARY_SIDE = 1024


@dataclass(frozen=True)
class Settings:
    strength: Strength
    white: float | None = None
    noise_map: bool = False
    summary: bool = False  # of the noise map, in the outcome
    overwrite: bool = False


def do(job: Job, denoiser: Denoiser, settings: Settings, progress: Progress) -> Outcome:
    """Denoise one file. Whatever goes wrong with it is its outcome, so that a run can go on."""
    started = time.perf_counter()
    try:
        record = _record(job, denoiser, settings)
        wanted = [job.target, *(job.map_targets if settings.noise_map else ())]
        missing = [path for path in wanted if not _is_done(path, job.source, record, settings.overwrite)]
        if not missing:
            return Outcome(job.source, job.target, "already done")

        picture = files.read(job.source)
        with ExitStack() as stack:
            partials = {path: stack.enter_context(replacing(path)) for path in missing}
            partials[missing[0]].touch()  # so that an unwritable folder fails before the work, not after
            picture, maps = _denoised(picture, denoiser, settings, progress)
            outputs = {job.target: (picture, job.format)}
            if settings.noise_map:
                outputs |= zip(job.map_targets, ((p, None) for p in noise_map.pictures(picture, maps)), strict=True)
            notes = {path: files.write(outputs[path][0], partials[path], outputs[path][1], record) for path in missing}
            if not settings.overwrite and any(path.exists() for path in missing):
                raise FileError(f"{job.target} appeared during the work; --overwrite replaces it")
        sigma = noise_map.summary(maps) if settings.summary else None
    except Exception as error:
        writing = isinstance(error, OSError) and error.filename != str(job.source)
        return Outcome(job.source, None, "failed", [f"cannot write {job.target}: " * writing + cause(error)])
    return Outcome(job.source, job.target, "denoised", notes.get(job.target, []), time.perf_counter() - started, sigma)


def _record(job: Job, denoiser: Denoiser, settings: Settings) -> dict[str, str]:
    """What an output carries in its XMP to say how it was made."""
    if job.source.exists() and not job.source.is_file():
        raise FileError("not an ordinary file")
    with job.source.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return {
        "version": __version__,
        "model": ascii(denoiser.model.name)[1:-1],
        "weights": denoiser.model.digest,
        "strength": str(settings.strength.luma),
        "chroma": str(settings.strength.chroma),
        "white": str(settings.white or "auto"),
        "input": digest,
    }


def _is_done(target: Path, source: Path, record: dict[str, str], overwrite: bool) -> bool:
    """Whether `target` is this very job's output. Any other file there is refused, unless it may be replaced."""
    if not target.exists():
        return False
    found = files.read_record(target)
    if target.samefile(source):
        reason = "is the input"
    elif found is None:
        reason = "already exists"
    elif found.get("input") != record["input"]:
        reason = "was made from another or an older input"
    elif changed := [key for key in ("weights", "strength", "chroma", "white") if found.get(key) != record[key]]:
        reason = f"was made with other settings ({', '.join(changed)})"
    else:
        return not overwrite or _decodes(target)
    if overwrite:
        return False
    raise FileError(f"{target} {reason}; --overwrite replaces it")


def _decodes(path: Path) -> bool:
    try:
        files.read(path)
    except FileError:
        return False
    return True


def _denoised(
    picture: files.Picture, denoiser: Denoiser, settings: Settings, progress: Progress
) -> tuple[files.Picture, list[np.ndarray]]:
    """The clean picture and, if they are wanted, each frame's noise map: whole, or a sample for the summary."""
    strength, mapping = settings.strength, settings.noise_map or settings.summary
    total = sum(frame.pixels.size for frame in picture.frames)
    step = 1 if settings.noise_map else math.ceil(math.sqrt(total / _SUMMARY_SAMPLES))
    maps = {id(frame.pixels): np.empty(0) for frame in picture.frames if mapping}

    def denoise(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
        def advance(share: float) -> None:
            progress(share * pixels.size / total)

        if id(pixels) not in maps:
            return denoiser.denoise(
                pixels, strength=strength.luma, chroma=strength.chroma, white=white, progress=advance
            )
        clean, sigma = denoiser.with_sigma(pixels, strength, white=white, step=step, progress=advance)
        maps[id(pixels)] = split_alpha(np.atleast_3d(sigma))[0]
        return clean

    def sigma_of(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
        return denoiser.with_sigma(pixels, Strength(0, 0), white=white, progress=lambda _: progress(0))[1]

    clean = files.transform(picture, denoise, settings.white)
    for frame in picture.frames if mapping else ():
        if not maps[id(frame.pixels)].size:  # CMYK and the like, which the denoiser saw in another form
            part = frame if settings.noise_map else replace(frame, pixels=middle(frame.pixels, _SUMMARY_SIDE))
            maps[id(frame.pixels)] = files.noise_map(part, sigma_of, settings.white)
    return clean, list(maps.values())
