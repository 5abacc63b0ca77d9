"""EXIF, with its maker note intact and its thumbnail gone.

Many maker notes hold offsets from the start of the EXIF block, in a layout that only the maker knows. So a block is
edited in place where possible, and otherwise rebuilt round the note, which stays at its offset and in its byte order.
"""

import io
from dataclasses import dataclass, field, replace

from ungrain.errors import FileError
from ungrain.files.metadata import ifd
from ungrain.files.metadata.ifd import Directory, Tag

PREFIX = b"Exif\0\0"
ORIENTATION = 274
# The tags of a TIFF page that EXIF has too: text, orientation, resolution, colorimetry, ratings and sub-directories.
SHARED_TAGS = frozenset(
    {269, 270, 271, 272, 274, 282, 283, 285, 296, 301, 305, 306, 315, 316, 318, 319, 18246, 18249, 33432}
    | {ifd.EXIF_IFD, ifd.GPS_IFD, *range(40091, 40096)}
)
# Maker notes whose offsets count from their own start, so that they may be moved.
_MOVABLE = (b"Nikon\0\2", b"Apple iOS\0", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM\0", b"PENTAX \0")
_BLOCK_BYTES = 65527  # What one JPEG segment holds. A maker note is not pinned further out than this.


@dataclass(frozen=True)
class Exif:
    order: str = "<"
    directory: Directory = field(default_factory=dict)
    block: bytes = b""  # The bytes as read, while they still agree with `directory`.

    @classmethod
    def parse(cls, block: bytes) -> "Exif":
        """Read a block and drop its thumbnail. One that makes no sense is carried as it is."""
        block = block.removeprefix(PREFIX)
        try:
            reader = ifd.Reader(io.BytesIO(block))
            directory = reader.directory(reader.first)
        except (FileError, ValueError):
            return cls(block=block)
        return cls(reader.order, directory, _without_thumbnail(block, reader, directory))

    def with_tags(self, tags: Directory) -> "Exif":
        block = bytearray(self.block)
        for code, tag in tags.items():
            old = self.directory.get(code)
            if block and old and (old.type, len(old.data)) == (tag.type, len(tag.data)):
                block[old.offset : old.offset + len(tag.data)] = ifd.in_order(tag.data, tag.type, self.order)
            else:
                return Exif(self.order, self.directory | tags)
        return Exif.parse(bytes(block)) if block else self

    def with_orientation(self, orientation: int) -> "Exif":
        if ifd.number(self.directory, ORIENTATION, 1) == orientation:
            return self
        return self.with_tags({ORIENTATION: Tag.of(ifd.SHORT, orientation)})

    def to_block(self, notes: list[str]) -> bytes:
        if self.block or not self.directory:
            return self.block
        stream = io.BytesIO()
        writer = ifd.Writer(stream, self.order)
        writer.append(self.place(writer, notes, _BLOCK_BYTES))
        return stream.getvalue()

    def place(self, writer: ifd.Writer, notes: list[str], limit: int = 1 << 31) -> Directory:
        """The directory, with its maker note pinned in `writer` before `limit`, or dropped if it would be garbled."""
        if self.block and not self.directory:
            notes.append("Not kept: the EXIF, which is damaged.")
        parent = self.directory.get(ifd.EXIF_IFD)
        children = (parent.child if parent else None) or {}
        note = children.get(ifd.MAKER_NOTE)
        if parent is None or note is None or note.data.startswith(_MOVABLE) or len(note.data) <= writer.pointer.size:
            return self.directory
        if self.order == writer.order and note.offset < limit and writer.pin(note):
            return self.directory
        notes.append("Not kept: a maker note, which would be garbled by moving it.")
        others = {code: tag for code, tag in children.items() if code != ifd.MAKER_NOTE}
        return self.directory | {ifd.EXIF_IFD: replace(parent, child=others)}


def _without_thumbnail(block: bytes, reader: ifd.Reader, directory: Directory) -> bytes:
    second = reader.following(reader.first)
    if not second:
        return block
    link = reader.link(reader.first)
    unlinked = block[:link] + bytes(reader.pointer.size) + block[link + reader.pointer.size :]
    try:
        thumbnail = reader.directory(second)
        wiped = unlinked
        for starts, lengths in ((513, 514), (273, 279)):  # As a JPEG, or as strips.
            if starts in thumbnail and lengths in thumbnail:
                for start, length in zip(thumbnail[starts].numbers, thumbnail[lengths].numbers, strict=False):
                    rest = wiped[start + length :]
                    wiped = wiped[:start] + (bytes(length) + rest if rest.strip(b"\0") else b"")
        # A wrong offset or length must not take real data with it.
        return wiped if ifd.Reader(io.BytesIO(wiped)).directory(reader.first) == directory else unlinked
    except (FileError, ValueError):
        return unlinked
