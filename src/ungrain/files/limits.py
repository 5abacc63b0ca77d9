"""Checks that refuse a file before memory is spent on it."""

import os
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from ungrain.errors import FileError

MAX_PIXELS = 1_000_000_000
MAX_TOTAL_PIXELS = 4 * MAX_PIXELS
MAX_STACK_PIXELS = 1000 * MAX_PIXELS  # for a stack that is read a plane at a time
MAX_METADATA_BYTES = 64 << 20
CUT_OFF = "the file is cut off"


def check_sizes(sizes: Iterable[tuple[int, int]], *, streamed: bool = False) -> None:
    """Refuse frames, given as width and height, that are empty or too large."""
    total, most = 0, MAX_STACK_PIXELS if streamed else MAX_TOTAL_PIXELS
    for width, height in sizes:
        if width <= 0 or height <= 0:
            raise FileError("the picture has no pixels")
        if width * height > MAX_PIXELS:
            raise FileError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
        total += width * height
        if total > most:
            raise FileError(f"the pages together are over the limit of {most:,} pixels")


def size_of(stream: BinaryIO) -> int:
    position = stream.tell()
    size = stream.seek(0, os.SEEK_END)
    stream.seek(position)
    return size


def take(stream: BinaryIO, count: int) -> bytes:
    """Exactly `count` bytes. A large count is checked first, since `read` would allocate it on trust."""
    if count < 0:
        raise ValueError("a block has a negative length")
    if count > 1 << 20 and count > size_of(stream) - stream.tell():
        raise FileError(CUT_OFF)
    data = stream.read(count)
    if len(data) < count:
        raise FileError(CUT_OFF)
    return data


def inflate(data: bytes) -> bytes:
    """Decompress a block of metadata, up to a limit."""
    inflater = zlib.decompressobj()
    result = inflater.decompress(data, MAX_METADATA_BYTES)
    if inflater.unconsumed_tail:
        raise FileError(f"a block of metadata is over the limit of {MAX_METADATA_BYTES >> 20} MiB")
    return result
