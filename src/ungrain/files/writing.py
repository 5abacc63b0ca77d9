"""Writing a picture, in its own format or another."""

import struct
from dataclasses import replace
from pathlib import Path

from ungrain.errors import FileError
from ungrain.files.converting import convert
from ungrain.files.formats import WRITERS
from ungrain.files.metadata import xmp
from ungrain.files.picture import Picture, lost
from ungrain.files.quiet import quiet


def write(picture: Picture, file: Path, format: str | None, record: dict[str, str]) -> list[str]:
    """Write straight to `file`, with `record` in its XMP. Returns notes on whatever was changed or not kept.

    `format` is a value of WRITABLE, or None for the one that `output_suffix` stands for.
    """
    name = format or picture.output or picture.format
    writer = WRITERS[name]
    notes = list(picture.notes)
    if format is None and picture.output:
        notes.insert(
            0, f"Written as lossless {name}: this {picture.format} file cannot be rewritten with everything kept."
        )
    try:
        if name != picture.format or picture.output:
            if writer.capacity is None:
                raise FileError(f"only a {name} file can be written as {name}")
            picture, changes = convert(picture, name, writer.capacity)
            notes += changes
        first, *others = picture.frames if writer.streams else (frame.loaded() for frame in picture.frames)
        if first.metadata.xmp and not xmp.is_packet(first.metadata.xmp):
            notes.append(lost("the XMP, which is damaged"))
        first = replace(first, metadata=replace(first.metadata, xmp=xmp.with_record(first.metadata.xmp, record)))
        with file.open("wb") as stream, quiet():
            notes += writer.write(replace(picture, frames=[first, *others]), stream)
    except MemoryError as error:
        raise FileError("there is not enough memory to encode the picture") from error
    except (ArithmeticError, RuntimeError, ValueError, struct.error) as error:
        raise FileError(f"the picture cannot be encoded as {name} ({error})") from error
    return list(dict.fromkeys(notes))
