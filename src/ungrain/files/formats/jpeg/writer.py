"""Writes a JPEG file: new scans among the old segments, and the tail with its index brought up to date."""

import io
from typing import BinaryIO

from ungrain.files.formats.jpeg import blocks, encoder, mpf
from ungrain.files.formats.jpeg import segments as jpeg
from ungrain.files.formats.jpeg.reader import Image, Part, Tail
from ungrain.files.picture import Frame, Picture


def write(picture: Picture, stream: BinaryIO) -> list[str]:
    notes: list[str] = []
    (head, body), *views = (_image(frame, notes) for frame in picture.frames)
    tail: Tail = picture.native or Tail(None, [])
    if picture.gain_map:
        tail = Tail(mpf.Index.pair(), [Part(b"".join(_image(picture.gain_map, notes)), 1)])
    contents = [content if isinstance(content, bytes) else b"".join(views[content - 1]) for content, _ in tail.parts]
    entries = [part.entry for part in tail.parts]
    if tail.index and any(entries):
        places = dict.fromkeys(sorted([0, *filter(None, entries)]), (0, 0))
        origin = len(head) + 4 + len(mpf.MPF.name)
        position = len(head) + len(tail.index.segment(places).pack()) + len(body)
        places[0] = (position, 0)
        for entry, content in zip(entries, contents, strict=True):
            if entry:
                places[entry] = (len(content), position - origin)
            position += len(content)
        head += tail.index.segment(places).pack()
    stream.writelines([head, body, *contents])
    return notes


def _image(frame: Frame, notes: list[str]) -> tuple[bytes, memoryview]:
    """The metadata of one image, and the rest of it."""
    source: Image | None = frame.native
    data = encoder.encode(frame.pixels, source.coding if source else None, notes)
    header = jpeg.read_header(io.BytesIO(data))
    # The encoder writes Adobe's segment only for RGB and CMYK, where it must say how they are stored.
    adobe = list(filter(jpeg.ADOBE.matches, header)) or (source.adobe if source else [])
    jfif = source.jfif if source else [blocks.jfif(frame.metadata.resolution)]
    segments = [*jfif, *blocks.write(frame.metadata, notes), *(source.others if source else []), *adobe]
    start = next(segment.offset for segment in header if not segment.is_metadata) - 4
    return jpeg.SOI + b"".join(segment.pack() for segment in segments), memoryview(data)[start:]
