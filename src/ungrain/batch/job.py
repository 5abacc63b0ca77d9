"""One file from input to output, with every guarantee that a run gives."""

import hashlib
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Protocol

from ungrain import __version__, files
from ungrain.atomic import replacing
from ungrain.batch.plan import Job, Outcome
from ungrain.denoiser import Denoiser, Progress
from ungrain.errors import FileError, cause

_INCIDENTAL = ("version", "model")  # in a record, but no reason to make a file again
_UNSTATED = {"precision": "auto"}  # in the records of 0.1


class Product(NamedTuple):
    outputs: list[tuple[files.Picture, dict[str, str]]]  # one for each target, with what it adds to the record
    sigma: dict[str, float] | None = None


class Task(Protocol):
    """What is done to each picture of a run."""

    @property
    def record(self) -> dict[str, str]:
        """The settings, which an output carries in its XMP to say how it was made."""

    def targets(self, job: Job) -> list[Path]: ...

    def apply(self, picture: files.Picture, progress: Progress) -> Product: ...


def model_record(denoiser: Denoiser) -> dict[str, str]:
    return {"model": ascii(denoiser.name)[1:-1], "weights": denoiser.digest, "precision": denoiser.options["precision"]}


def do(job: Job, task: Task, progress: Progress, *, overwrite: bool, done: str) -> Outcome:
    """Do one file, whose status is then `done`. Whatever goes wrong with it is its outcome, so that a run can go on."""
    started = time.perf_counter()
    try:
        record, targets = {"version": __version__, **task.record, "input": _digest(job.source)}, task.targets(job)
        missing = [path for path in targets if not _is_done(path, job.source, record, overwrite)]
        if not missing:
            return Outcome(job.source, job.target, "already done")

        notes = []
        with ExitStack() as stack, files.opened(job.source) as picture:  # the input closes before it may be replaced
            partials = {path: stack.enter_context(replacing(path)) for path in missing}
            partials[missing[0]].touch()  # so that an unwritable folder fails before the work, not after
            product = task.apply(files.renamed(picture, job.source, job.target), progress)
            for path, (output, more) in zip(targets, product.outputs, strict=True):
                if path in partials:
                    notes += files.write(
                        output, partials[path], job.format if path == job.target else None, record | more
                    )
            if not overwrite and any(path.exists() for path in missing):
                raise FileError(f"{job.target} appeared during the work; --overwrite replaces it")
    except Exception as error:
        writing = isinstance(error, OSError) and error.filename != str(job.source)
        return Outcome(job.source, None, "failed", [f"cannot write {job.target}: " * writing + cause(error)])
    return Outcome(job.source, job.target, done, notes, time.perf_counter() - started, product.sigma)


def _digest(source: Path) -> str:
    if source.exists() and not source.is_file():
        raise FileError("not an ordinary file")
    with source.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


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
    elif changed := [key for key in record if key not in _INCIDENTAL and (_UNSTATED | found).get(key) != record[key]]:
        reason = f"was made with other settings ({', '.join(changed)})"
    else:
        return not overwrite or _decodes(target)
    if overwrite:
        return False
    raise FileError(f"{target} {reason}; --overwrite replaces it")


def _decodes(path: Path) -> bool:
    try:
        with files.opened(path) as picture:
            for frame in picture.frames:
                frame.loaded()
    except FileError:
        return False
    return True
