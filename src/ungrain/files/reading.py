"""Reading a file by its content."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ungrain.errors import FileError, UngrainError
from ungrain.files.deferred import Deferred, defer
from ungrain.files.formats import READERS, WRITERS
from ungrain.files.formats.identify import identify
from ungrain.files.limits import check_sizes
from ungrain.files.metadata import xmp
from ungrain.files.picture import Frame, Picture
from ungrain.files.quiet import quiet


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    """Codecs fail in many ways on a bad file; each becomes a FileError."""
    try:
        with quiet():
            yield
    except UngrainError as error:
        raise FileError(str(error)) from error
    except MemoryError as error:
        raise FileError("there is not enough memory to decode the picture") from error
    except Exception as error:
        detail = " ".join(str(error).split()) or type(error).__name__
        raise FileError(f"the {name} data is damaged or of an unsupported kind ({detail})") from error


@contextmanager
def _identified(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """The open file and its format."""
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        raise FileError("not an ordinary file")
    with path.open("rb") as stream:
        with _decoding("picture"):
            name = identify(stream)
        stream.seek(0)
        yield stream, name


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    with _identified(path) as (stream, name), _decoding(name):
        yield stream, name


@contextmanager
def opened(path: Path) -> Iterator[Picture]:
    """A file whose frames may be deferred, for use within the block. Raises as `read` does."""
    with _identified(path) as (stream, name):
        with _decoding(name):
            picture = READERS[name].read(stream)

        def guarded(frame: Frame) -> Frame:
            pixels = frame.pixels
            if not isinstance(pixels, Deferred):
                return frame
            return replace(frame, pixels=defer(pixels.shape, pixels.dtype, _decoding(name)(pixels.load)))

        yield replace(picture, frames=[guarded(frame) for frame in picture.frames])


def read(path: Path) -> Picture:
    """Decode a whole file. Raises FileError with the cause, or OSError if it cannot be opened."""
    with opened(path) as picture:
        check_sizes((frame.pixels.shape[1], frame.pixels.shape[0]) for frame in picture.frames)
        return replace(picture, frames=[frame.loaded() for frame in picture.frames])


def sizes(path: Path) -> list[tuple[int, int]]:
    """Each frame's width and height. The common formats give them without being decoded."""
    with _opened(path) as (stream, name):
        reader = READERS[name]
        found = reader.sizes and reader.sizes(stream)
        stream.seek(0)
        return found or [(frame.pixels.shape[1], frame.pixels.shape[0]) for frame in reader.read(stream).frames]


def pixel_count(path: Path) -> int | None:
    """The pixels of all frames, or None if the header does not readily say."""
    try:
        with _opened(path) as (stream, name):
            measure = READERS[name].sizes
            return sum(width * height for width, height in measure(stream)) if measure else None
    except (FileError, OSError):
        return None


def output_suffix(path: Path) -> str:
    """The suffix of the default output, from the header alone.

    A file that stays in its format keeps its suffix, even a wrong one. So does a bad file: `read` gives the cause.
    """
    try:
        with _opened(path) as (stream, name):
            output = READERS[name].output(stream)
    except (FileError, OSError):
        return path.suffix
    return path.suffix if output == name and path.suffix else READERS[output].suffixes[0]


def is_denoised(path: Path) -> bool:
    """Whether ungrain made this file, other than by putting noise on it."""
    record = read_record(path)
    return record is not None and record.get("job") != "transfer"


def read_record(path: Path) -> dict[str, str] | None:
    """The record that `write` stored, or None if the file has none or cannot be read."""
    try:
        with _opened(path) as (stream, name):
            return xmp.record_of(WRITERS[name].read_xmp(stream)) if name in WRITERS else None
    except (FileError, OSError):
        return None
