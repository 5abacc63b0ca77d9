"""Image file directories, the tag tables that TIFF, EXIF and MPF share. Values are copied, never interpreted."""

import copy
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from ungrain.files.limits import size_of, take

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, IFD, LONG8, IFD8 = 1, 2, 3, 4, 5, 7, 13, 16, 18
SUB_IFDS, IPTC, EXIF_IFD, GPS_IFD, MAKER_NOTE = 330, 33723, 34665, 34853, 37500
_POINTERS = {400, EXIF_IFD, GPS_IFD, 40965}
# For each type, the bytes in a number and the numbers in a value.
_SIZES = {
    **dict.fromkeys((BYTE, ASCII, 6, UNDEFINED, 129), (1, 1)),
    **dict.fromkeys((SHORT, 8), (2, 1)),
    **dict.fromkeys((LONG, 9, 11, IFD), (4, 1)),
    **dict.fromkeys((RATIONAL, 10), (4, 2)),
    **dict.fromkeys((12, LONG8, 17, IFD8), (8, 1)),
}


@dataclass(frozen=True)
class Tag:
    type: int
    data: bytes = b""  # Little-endian, whatever the file's order.
    child: "Directory | None" = None
    offset: int = field(default=0, compare=False)  # Where the value was read.

    @classmethod
    def of(cls, type: int, *numbers: int) -> "Tag":
        return cls(type, np.array(numbers, f"<u{_SIZES[type][0]}").tobytes())

    @property
    def numbers(self) -> list[int]:
        return np.frombuffer(self.data, f"<u{_SIZES[self.type][0]}").tolist()


Directory = dict[int, Tag]


def number(directory: Directory, code: int, default: int = 0) -> int:
    return next(iter(directory[code].numbers), default) if code in directory else default


def data(directory: Directory, code: int) -> bytes:
    return directory[code].data if code in directory else b""


def in_order(values: bytes, type: int, order: str) -> bytes:
    """Swap between little-endian and `order`."""
    size = _SIZES[type][0]
    return values if order == "<" or size == 1 else np.frombuffer(values, f"u{size}").byteswap().tobytes()


class _Layout:
    def __init__(self, order: str, big: bool) -> None:
        self.order, self.big = order, big
        self.count = struct.Struct(order + ("Q" if big else "H"))
        self.pointer = struct.Struct(order + ("Q" if big else "I"))
        self.entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))


class Reader(_Layout):
    """Reads from a stream that starts with a TIFF header. Tags that cannot be read are listed in `damaged`."""

    def __init__(self, stream: BinaryIO) -> None:
        stream.seek(0)
        header = take(stream, 8)
        order = {b"II": "<", b"MM": ">"}.get(header[:2])
        if order is None:
            raise ValueError("no TIFF header")
        super().__init__(order, big=struct.unpack_from(order + "H", header, 2) == (43,))
        (self.first,) = self.pointer.unpack(take(stream, 8) if self.big else header[4:])
        self.damaged: list[int] = []
        self._stream, self._size = stream, size_of(stream)

    def link(self, offset: int) -> int:
        """Where the directory at `offset` keeps its pointer to the next."""
        self._stream.seek(min(offset, self._size))
        return offset + self.count.size + self.entry.size * self.count.unpack(take(self._stream, self.count.size))[0]

    def following(self, offset: int) -> int:
        """The offset of the next directory, or 0."""
        self._stream.seek(min(self.link(offset), self._size))
        return self.pointer.unpack(self._stream.read(self.pointer.size).ljust(self.pointer.size, b"\0"))[0]

    def directory(self, offset: int, seen: set[int] | None = None) -> Directory:
        seen = set() if seen is None else seen
        seen.add(offset)
        start = offset + self.count.size
        table = take(self._stream, self.link(offset) - start)
        directory: Directory = {}
        budget = 2 * self._size  # Tags may share a value, but not without end.
        for index, (code, type, count, inline) in enumerate(self.entry.iter_unpack(table)):
            if type not in _SIZES:
                continue
            length = count * _SIZES[type][0] * _SIZES[type][1]
            position = start + (index + 1) * self.entry.size - len(inline)
            if length > len(inline):
                (position,) = self.pointer.unpack(inline)
            if position + length > self._size or length > budget:
                self.damaged.append(code)
                continue
            budget -= length
            self._stream.seek(position)
            if code == IPTC:  # A string of bytes, though often labelled LONG.
                type = UNDEFINED
            directory[code] = Tag(type, in_order(self._stream.read(length), type, self.order), offset=position)
        for code, tag in list(directory.items()):
            if code in _POINTERS or (tag.type in (IFD, IFD8) and code != SUB_IFDS):
                target = number(directory, code)
                if (
                    8 <= target <= self._size - self.count.size
                    and target not in seen
                    and self.link(target) <= self._size
                ):
                    directory[code] = Tag(LONG, child=self.directory(target, seen))
                else:
                    self.damaged.append(code)
                    del directory[code]
        return directory


class Writer(_Layout):
    """Lays out a TIFF structure in a seekable stream, round any values that are pinned to an offset."""

    def __init__(self, stream: BinaryIO, order: str, big: bool = False) -> None:
        super().__init__(order, big)
        self.offset_type = LONG8 if big else LONG
        self._stream = stream
        self._pinned: dict[int, bytes] = {}
        stream.write(b"II" if order == "<" else b"MM")
        stream.write(struct.pack(order + "HHHQ", 43, 8, 0, 0) if big else struct.pack(order + "HI", 42, 0))
        self._end = stream.tell()
        self._link = self._end - self.pointer.size

    def pin(self, tag: Tag) -> bool:
        """Keep a value at the offset where it was read, if that is free. Comes before any other writing."""
        if self._pinned.get(tag.offset) != tag.data:
            if tag.offset < self._end or self._obstacle(tag.offset, len(tag.data)):
                return False
            self._pinned[tag.offset] = tag.data
            self._write_at(tag.offset, tag.data)
        return True

    def put(self, values: bytes, align: int = 1) -> int:
        """Write bytes in the next free place, and return their offset."""
        offset = self._reserve(len(values), align)
        self._write_at(offset, values)
        return offset

    def fork(self, room: int) -> "Writer":
        """A writer for the next `room` bytes, which this one then passes over."""
        other = copy.copy(self)
        self._end += room
        return other

    def put_directory(self, directory: Directory) -> int:
        """Write a directory that is not part of the main chain, and return its offset."""
        offset = self._reserve(self.count.size + len(directory) * self.entry.size + self.pointer.size, 2)
        entries = [self._entry(code, tag) for code, tag in sorted(directory.items())]
        self._write_at(offset, b"".join([self.count.pack(len(entries)), *entries, self.pointer.pack(0)]))
        return offset

    def append(self, directory: Directory) -> None:
        """Write the next directory of the main chain."""
        offset = self.put_directory(directory)
        self._write_at(self._link, self.pointer.pack(offset))
        self._link = offset + self.count.size + len(directory) * self.entry.size

    def _entry(self, code: int, tag: Tag) -> bytes:
        if tag.child is not None:
            tag = Tag.of(self.offset_type, self.put_directory(tag.child))
        values = in_order(tag.data, tag.type, self.order)
        count = len(values) // (_SIZES[tag.type][0] * _SIZES[tag.type][1])
        if len(values) > self.pointer.size:
            values = self.pointer.pack(tag.offset if self._pinned.get(tag.offset) == values else self.put(values, 2))
        return self.entry.pack(code, tag.type, count, values)

    def _obstacle(self, start: int, length: int) -> int:
        """The end of a pinned value that lies in the range, or 0."""
        ends = (at + len(values) for at, values in self._pinned.items() if at < start + length)
        return next((end for end in ends if end > start), 0)

    def _reserve(self, length: int, align: int) -> int:
        start = self._end + self._end % align
        while end := self._obstacle(start, length):
            start = end + end % align
        self._end = start + length
        return start

    def _write_at(self, offset: int, values: bytes) -> None:
        self._stream.seek(offset)
        self._stream.write(values)
