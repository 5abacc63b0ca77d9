"""The chunks of a PNG file."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ungrain.errors import FileError
from ungrain.files.limits import take

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct(">IIBBBBB")
PALETTE = 3


class Chunk(NamedTuple):
    name: bytes
    data: bytes

    def pack(self) -> bytes:
        return b"".join([len(self.data).to_bytes(4), self.name, self.data, self.checksum()])

    def checksum(self) -> bytes:
        return zlib.crc32(self.data, zlib.crc32(self.name)).to_bytes(4)


class Place(NamedTuple):
    """A chunk that has not been read yet."""

    name: bytes
    offset: int
    length: int

    def read(self, stream: BinaryIO) -> Chunk:
        stream.seek(self.offset)
        chunk = Chunk(self.name, take(stream, self.length))
        # Readers let a wrong checksum pass on a chunk that holds no pixels.
        if take(stream, 4) != chunk.checksum() and (self.name[:1].isupper() or self.name == b"fdAT"):
            raise FileError(f"the PNG data is damaged (wrong checksum in {self.name.decode('latin-1')})")
        return chunk


def walk(stream: BinaryIO) -> Iterator[Place]:
    offset = len(SIGNATURE)
    while True:
        stream.seek(offset)
        length, name = struct.unpack(">I4s", take(stream, 8))
        if not name.isalpha():
            raise ValueError("a chunk has no name")
        if name == b"IEND":
            take(stream, 4)
            return
        yield Place(name, offset + 8, length)
        offset += 12 + length
