"""Writes a PNG file through zlib, band by band, so that no compressed copy of the picture is held."""

import itertools
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ungrain.files.formats.png import blocks
from ungrain.files.formats.png.chunks import HEADER, SIGNATURE, Chunk
from ungrain.files.picture import Frame, Picture
from ungrain.pixels import bands

_KINDS = {1: 0, 2: 4, 3: 2, 4: 6}  # The colour type for each number of channels.
_UP = 2  # The filter that subtracts the row above.


def write(picture: Picture, stream: BinaryIO) -> list[str]:
    notes: list[str] = []
    first = picture.frames[0]
    height, width, channels = first.samples.shape
    chunks = [
        Chunk(b"IHDR", HEADER.pack(width, height, first.bits, _KINDS[channels], 0, 0, 0)),
        *(blocks.translated(first.metadata) if picture.native is None else picture.native),
        *blocks.edited(first.metadata, notes),
    ]
    stream.write(SIGNATURE)
    stream.writelines(chunk.pack() for chunk in itertools.chain(chunks, _images(picture.frames), [Chunk(b"IEND", b"")]))
    return notes


def _images(frames: list[Frame]) -> Iterator[Chunk]:
    sequence = (number.to_bytes(4) for number in itertools.count())
    for index, frame in enumerate(frames):
        if frame.native:
            yield Chunk(b"fcTL", next(sequence) + frame.native)
        for data in filter(None, _compressed(frame)):
            yield Chunk(b"fdAT", next(sequence) + data) if index else Chunk(b"IDAT", data)


def _compressed(frame: Frame) -> Iterator[bytes]:
    import imagecodecs

    # On photographs, looking only for runs is both faster and smaller than zlib's quick search.
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    above: np.ndarray | np.uint8 = np.uint8(0)
    for rows in bands(frame.pixels):
        band = np.ascontiguousarray(frame.pixels[rows], frame.pixels.dtype.newbyteorder(">"))
        count = len(band)
        if frame.bits < 8:
            band = np.frombuffer(imagecodecs.packints_encode(band, frame.bits, runlen=band.shape[1]), np.uint8)
        lines = band.reshape(count, -1).view(np.uint8)
        filtered = np.full((count, 1 + lines.shape[1]), _UP, np.uint8)
        filtered[0, 1:] = lines[0] - above
        filtered[1:, 1:] = lines[1:] - lines[:-1]
        above = lines[-1]
        yield compressor.compress(filtered.data)
    yield compressor.flush()
