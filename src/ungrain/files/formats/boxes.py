"""The boxes of the ISO base media file format, which holds AVIF, HEIC, JPEG XL and CR3."""

import struct
from collections.abc import Iterator

from ungrain.errors import FileError
from ungrain.files.limits import CUT_OFF


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each box, up to any trailing bytes that are not one."""
    rest = memoryview(data)
    while len(rest) >= 8:
        length, name = struct.unpack_from(">I4s", rest)
        if not all(32 <= byte < 127 for byte in name):
            return
        start = 8
        if length == 1:
            length, start = int.from_bytes(rest[8:16]), 16
        length = length or len(rest)
        if not start <= length <= len(rest):
            raise FileError(CUT_OFF)
        yield name, rest[start:length]
        rest = rest[length:]


def exif_of(payload: bytes | memoryview) -> bytes:
    """An EXIF box or item opens with the offset of its TIFF header."""
    return bytes(payload[4 + int.from_bytes(payload[:4]) :])
