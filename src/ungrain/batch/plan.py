"""From the command's inputs to a list of jobs, each with an output of its own."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from ungrain import files, folders
from ungrain.errors import UsageError, cause

_OTHER_PICTURES = (".bmp", ".exr", ".gif", ".jp2", ".pdf", ".ppm", ".psd", ".tga")  # not meant as folders' names


@dataclass(frozen=True, slots=True)
class Job:
    source: Path
    target: Path
    format: str | None = None  # None: the source's own, or the nearest that keeps everything

    @property
    def map_targets(self) -> list[Path]:
        """Where the noise map goes, as numbers and as a colour picture."""
        return [self.target.with_name(f"{self.target.name}.sigma{suffix}") for suffix in (".tif", ".png")]


@dataclass(slots=True)
class Outcome:
    """What became of one input."""

    source: Path
    target: Path | None
    status: str  # "denoised", "transferred", "already done", "skipped" or "failed"
    notes: Sequence[str] = ()  # for "skipped" and "failed", the cause
    seconds: float = 0
    sigma: dict[str, float] | None = None  # the noise map's summary, in the input's units

    def record(self) -> dict[str, object]:
        """The outcome as `--json` prints it."""
        said = {"error": self.notes[0]} if self.status == "failed" else {"notes": list(self.notes)}
        paths = {"input": str(self.source), "output": self.target and str(self.target)}
        return {**paths, "status": self.status, **said, "seconds": round(self.seconds, 2), "sigma": self.sigma}


def plan(
    inputs: Sequence[Path], output: Path | None, extension: str | None, *, skip_denoised: bool
) -> tuple[list[Job], list[Outcome]]:
    """The jobs to do, and the outcomes of the inputs that need none."""
    suffix = None if extension is None else "." + extension.lower().lstrip(".")
    if output is not None and output.suffix.lower() in {*files.SUFFIXES, *_OTHER_PICTURES} and not output.is_dir():
        return [_single(inputs, output, suffix)], []
    if output is not None and output.exists() and not output.is_dir():
        raise UsageError(f"{output} is a file, and its suffix is not a picture's")
    chosen = None if suffix is None else _writable(suffix)

    jobs: list[Job] = []
    settled: list[Outcome] = []
    for source, relative in _find(inputs, output, settled):
        if skip_denoised and files.is_denoised(source):
            settled.append(Outcome(source, None, "skipped", ["ungrain made this file"]))
            continue
        ending = suffix or files.output_suffix(source)
        stem = source.stem if source.suffix.lower() in files.SUFFIXES else source.name
        target = source.with_name(f"{stem}.denoised{ending}") if output is None else output / relative / (stem + ending)
        jobs.append(Job(source, target, chosen))

    sources = {os.path.realpath(job.source) for job in jobs}
    separate = []
    for job in _separate(jobs, output):
        if (real := os.path.realpath(job.target)) in sources and real != os.path.realpath(job.source):
            settled.append(Outcome(job.source, None, "failed", [f"its output, {job.target}, is another input"]))
        else:
            separate.append(job)
    return separate, settled


def _writable(suffix: str) -> str:
    if suffix not in files.WRITABLE:
        raise UsageError(f"cannot write {suffix} files; choose from {', '.join(sorted(files.WRITABLE))}")
    return files.WRITABLE[suffix]


def _single(inputs: Sequence[Path], output: Path, suffix: str | None) -> Job:
    if len(inputs) > 1 or inputs[0].is_dir():
        raise UsageError(f"{output} names one picture, but there are several inputs: give a folder")
    chosen = _writable(output.suffix.lower())
    if suffix is not None and _writable(suffix) != chosen:
        raise UsageError(f"--format {suffix[1:]} disagrees with the name {output}")
    return Job(inputs[0], output, chosen)


def _find(inputs: Sequence[Path], output: Path | None, settled: list[Outcome]) -> Iterator[tuple[Path, Path]]:
    """Each picture once, with its sub-folder."""

    def unreadable(error: OSError) -> None:
        settled.append(Outcome(Path(error.filename), None, "failed", [cause(error)]))

    seen = set()
    for given in inputs:
        if not (given.is_dir() or given.is_file()):
            settled.append(
                Outcome(given, None, "failed", ["not a file or folder" if given.exists() else "no such file"])
            )
            continue
        for source in folders.walk(given, unreadable, excluded=output) if given.is_dir() else [given]:
            if (identity := (os.path.realpath(source.parent), source.name)) not in seen:
                seen.add(identity)
                yield source, Path() if source == given else source.parent.relative_to(given)


def _key(path: Path) -> str:
    """Many file systems take names that differ in letter case, or in how accents are encoded, as one."""
    return unicodedata.normalize("NFC", str(path.absolute())).casefold()


def _separate(jobs: list[Job], output: Path | None) -> list[Job]:
    """Rename outputs that would collide: with the input's suffix, then its folder's name, then a number."""

    def with_suffix(job: Job) -> Path:
        if job.source.suffix == job.target.suffix:
            return job.target
        return job.target.with_name(job.source.name + job.target.name.removeprefix(job.source.stem))

    def with_folder(job: Job) -> Path:
        if output is None or len(origins[_key(job.target)]) == 1:
            return job.target
        relative = job.target.relative_to(output)
        return output / Path(os.path.abspath(job.source)).parents[len(relative.parts) - 1].name / relative  # noqa: PTH100

    for rename in (with_suffix, with_folder):
        uses = Counter(_key(job.target) for job in jobs)
        origins: dict[str, set[Path]] = {key: set() for key, number in uses.items() if number > 1}
        for job in jobs:
            origins.get(_key(job.target), set()).add(job.source.parent)
        jobs = [replace(job, target=rename(job)) if _key(job.target) in origins else job for job in jobs]

    wanted, taken = {_key(job.target) for job in jobs}, set()
    for index, job in enumerate(jobs):
        if _key(job.target) in taken:
            numbered = (job.target.with_stem(f"{job.target.stem}-{number}") for number in count(2))
            jobs[index] = job = replace(job, target=next(path for path in numbered if _key(path) not in wanted))
            wanted.add(_key(job.target))
        taken.add(_key(job.target))
    return jobs
