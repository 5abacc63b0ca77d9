"""Reading a file by its content."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ungrain.errors import FileError
from ungrain.files.formats import READERS, WRITERS
from ungrain.files.formats.identify import identify
from ungrain.files.metadata import xmp
from ungrain.files.picture import Picture
from ungrain.files.quiet import quiet


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """The open file and its format. Codecs fail in many ways on a bad file; each becomes a FileError."""
    with path.open("rb") as stream, quiet():
        name = "picture"
        try:
            name = identify(stream)
            stream.seek(0)
            yield stream, name
        except FileError:
            raise
        except MemoryError as error:
            raise FileError("there is not enough memory to decode the picture") from error
        except Exception as error:
            detail = " ".join(str(error).split()) or type(error).__name__
            raise FileError(f"the {name} data is damaged or of an unsupported kind ({detail})") from error


def read(path: Path) -> Picture:
    """Decode a file. Raises FileError with the cause, or OSError if it cannot be opened."""
    with _opened(path) as (stream, name):
        return READERS[name].read(stream)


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


def read_record(path: Path) -> dict[str, str] | None:
    """The record that `write` stored, or None if the file has none or cannot be read."""
    try:
        with _opened(path) as (stream, name):
            return xmp.record_of(WRITERS[name].read_xmp(stream)) if name in WRITERS else None
    except (FileError, OSError):
        return None
