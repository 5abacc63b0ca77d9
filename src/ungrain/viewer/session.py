"""What one run of the viewer knows: the files that it was given, the picture on show, and what was saved."""

import shlex
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ungrain import files, heatmap
from ungrain.batch import job, plan, stacks
from ungrain.batch.denoising import Denoising
from ungrain.denoiser import Denoiser
from ungrain.errors import FileError, UsageError, cause
from ungrain.model import GENERATOR, bundled
from ungrain.request import Strength
from ungrain.viewer.rendering import Rendering


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str  # as it is listed, and as a command would name it


class Session:
    """Files and models are asked for by number, so no request can name a path."""

    def __init__(self, pictures: list[Path], model: str | None, denoiser: Denoiser, folder: Path) -> None:
        self.entries = [Entry(path, str(path)) for path in pictures]
        self.models = list(dict.fromkeys([model, None, *(name for name in bundled() if name != GENERATOR)]))
        self.folder = folder
        self.saved: list[Path] = []
        self.rendering: Rendering | None = None
        self._denoisers = {model: denoiser}
        self._held, self._turn = ExitStack(), threading.Lock()
        self._opened: tuple[Entry, files.Picture] | None = None
        self._shown: tuple[Entry, int, Denoiser] | None = None

    def listing(self) -> dict[str, Any]:
        return {
            "files": [_printable(entry.name) for entry in self.entries],
            "models": [_printable(Path(model).name) if model else "Automatic" for model in self.models],
            "colours": heatmap.COLOURS[::15].tolist(),
        }

    def place_for(self, name: str) -> Entry:
        """Where a dropped file goes."""
        name = name.replace("\\", "/").replace("\0", "").rpartition("/")[2].lstrip(".") or "picture"
        return Entry(Path(mkdtemp(dir=self.folder), name), name)

    def open(self, file: int, plane: int, model: int) -> dict[str, Any]:
        entry, denoiser = _numbered(self.entries, file), self._denoiser(model)
        with self._turn:
            try:
                picture = self._picture(entry)
                frame = _numbered(picture.frames, plane)
                if self._shown != (entry, plane, denoiser) or not self.rendering:
                    loaded = frame.loaded()
                    stack = stacks.sampled(next(each for each in stacks.of(picture) if frame in each))
                    self._stop()
                    self.rendering, self._shown = Rendering(loaded, denoiser, stack), (entry, plane, denoiser)
            except (FileError, OSError, MemoryError) as error:
                raise FileError(f"{_printable(entry.name)}: {cause(error)}") from error
            return {
                "number": self.rendering.number,
                "width": self.rendering.width,
                "height": self.rendering.height,
                "planes": len(picture.frames),
                "linear": self.rendering.display.linear,
                "grey": self.rendering.grey,
                "kind": f"{picture.format}, {frame.bits}-bit {frame.colour.upper().replace('GREY', 'grey')}",
            }

    def command(self, file: int, model: int, strength: Strength) -> str:
        """The command that writes what `save` does."""
        name = _numbered(self.entries, file).name
        words = ["ungrain", "denoise", f"./{name}" if name.startswith("-") else name]
        if chosen := _numbered(self.models, model):
            words += ["--model", chosen]
        for option, value in next(iter(self._denoisers.values())).options.items():
            words += [f"--{option}", value] * (value not in ("auto", "cpu"))
        if strength.luma != 1:
            words += ["--strength", f"{strength.luma:g}"]
        if strength.chroma != strength.luma:
            words += ["--chroma", f"{strength.chroma:g}"]
        return _printable(shlex.join(words))

    def save(self, file: int, model: int, strength: Strength) -> dict[str, Any]:
        entry = _numbered(self.entries, file)
        jobs, settled = plan.plan([entry.path], None, None, skip_denoised=True)
        if not jobs:
            raise FileError(f"{_printable(entry.name)}: {settled[0].notes[0]}")
        one = plan.Job(entry.path, Path(mkdtemp(dir=self.folder), jobs[0].target.name))
        outcome = job.do(one, Denoising(self._denoiser(model), strength), lambda _: None, overwrite=False, done="saved")
        if outcome.status == "failed":
            raise FileError(f"{_printable(entry.name)}: {outcome.notes[0]}")
        self.saved.append(one.target)
        return {"number": self.saved.index(one.target), "name": _printable(one.target.name), "notes": outcome.notes}

    def close(self) -> None:
        self._stop()
        self._held.close()

    def _stop(self) -> None:
        if self.rendering:
            self.rendering.stop()
        self.rendering = None

    def _picture(self, entry: Entry) -> files.Picture:
        if not self._opened or self._opened[0] != entry:
            with ExitStack() as attempt:
                picture = attempt.enter_context(files.opened(entry.path))
                self._held.close()
                self._held, self._opened = attempt.pop_all(), (entry, picture)
        return self._opened[1]

    def _denoiser(self, model: int) -> Denoiser:
        name = _numbered(self.models, model)
        if name not in self._denoisers:
            self._denoisers[name] = next(iter(self._denoisers.values())).for_model(name)
        return self._denoisers[name]


def _numbered(items: list[Any], number: int) -> Any:
    if number not in range(len(items)):
        raise UsageError(f"there is no number {number}")
    return items[number]


def _printable(text: str) -> str:
    """A file name need not be valid Unicode."""
    return text.encode(errors="replace").decode()
