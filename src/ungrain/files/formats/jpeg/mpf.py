"""The Multi-Picture Format (CIPA DC-007): an index of the gain maps, previews and views after the first image."""

import io
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ungrain.errors import FileError
from ungrain.files.formats.jpeg.segments import APP2, Kind, Segment
from ungrain.files.metadata import ifd
from ungrain.files.metadata.ifd import Directory, Tag

MPF = Kind(APP2, b"MPF\0")
_PRIMARY = 0x030000
_VERSION, _COUNT, _ENTRIES, _IDENTIFIERS = 0xB000, 0xB001, 0xB002, 0xB003
_IDENTIFIER_BYTES = 33
_HAS_DEPENDANTS = 1 << 31


class Entry(NamedTuple):
    attributes: int
    length: int
    offset: int  # From the index's own header; 0 for the first image.
    dependant: int
    second_dependant: int

    @property
    def is_preview(self) -> bool:
        return self.attributes >> 16 & 0xFF == 1

    @property
    def is_view(self) -> bool:
        """One shot of a stereo pair, panorama or multi-angle set."""
        return self.attributes >> 16 & 0xFF == 2


@dataclass(frozen=True)
class Index:
    order: str
    directories: list[Directory]
    entries: list[Entry]
    origin: int  # The position in the file from which offsets count.

    @classmethod
    def pair(cls) -> "Index":
        """A new index, of a primary image and one of no stated type."""
        version = {_VERSION: Tag(ifd.UNDEFINED, b"0100")}
        return cls(">", [version], [Entry(_PRIMARY, 0, 0, 0, 0), Entry(0, 0, 0, 0, 0)], origin=0)

    @classmethod
    def find(cls, segments: list[Segment]) -> "Index | None":
        segment = next(filter(MPF.matches, segments), None)
        if segment is None:
            return None
        try:
            reader = ifd.Reader(io.BytesIO(segment.data[len(MPF.name) :]))
            offsets = filter(None, (reader.first, reader.following(reader.first)))
            directories = [reader.directory(offset) for offset in offsets]
            table = struct.iter_unpack(reader.order + "IIIHH", directories[0][_ENTRIES].data)
        except (FileError, ValueError, LookupError, struct.error):
            return None
        return cls(reader.order, directories, [Entry(*row) for row in table], segment.offset + len(MPF.name))

    def segment(self, places: dict[int, tuple[int, int]]) -> Segment:
        """The index of the entries that `places` gives a length and offset. Its size does not depend on those."""
        numbers = {old + 1: new + 1 for new, old in enumerate(places)}
        rows = []
        for old, place in places.items():
            entry = self.entries[old]
            dependants = [numbers.get(number, 0) for number in (entry.dependant, entry.second_dependant)]
            orphaned = entry.dependant and not any(dependants)
            attributes = entry.attributes & ~_HAS_DEPENDANTS if orphaned else entry.attributes
            rows.append(struct.pack(self.order + "IIIHH", attributes, *place, *dependants))
        first = self.directories[0] | {
            _COUNT: Tag.of(ifd.LONG, len(rows)),
            _ENTRIES: Tag(ifd.UNDEFINED, b"".join(rows)),
        }
        if identifiers := ifd.data(first, _IDENTIFIERS):
            kept = (identifiers[old * _IDENTIFIER_BYTES :][:_IDENTIFIER_BYTES] for old in places)
            first[_IDENTIFIERS] = Tag(ifd.UNDEFINED, b"".join(kept))
        stream = io.BytesIO()
        writer = ifd.Writer(stream, self.order)
        for directory in (first, *self.directories[1:]):
            writer.append(directory)
        return MPF.segment(stream.getvalue())
