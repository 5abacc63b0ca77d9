"""The items of a HEIF file (ISO/IEC 23008-12): images, their properties, and the metadata that refers to them."""

import io
import struct
from dataclasses import dataclass, field

from ungrain.errors import FileError
from ungrain.files.formats.boxes import boxes
from ungrain.files.limits import CUT_OFF, take


@dataclass
class Item:
    type: bytes
    content_type: bytes = b""
    extents: list[memoryview] = field(default_factory=list)
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)  # To other items, by the kind of reference.

    @property
    def data(self) -> bytes:
        return b"".join(self.extents)

    def find(self, name: bytes, prefix: bytes | tuple[bytes, ...] = b"") -> bytes:
        """The first property with this name and opening."""
        return next((data for each, data in self.properties if each == name and data.startswith(prefix)), b"")

    @property
    def size(self) -> tuple[int, int]:
        return struct.unpack(">4xII", self.find(b"ispe"))


class _Fields(io.BytesIO):
    """A box that opens with a version and flags."""

    def __init__(self, data: memoryview) -> None:
        super().__init__(data)
        self.version, self.flags = self.number(1), self.number(3)

    def number(self, length: int) -> int:
        return int.from_bytes(take(self, length))

    def identifier(self, wide_from: int = 1) -> int:
        return self.number(4 if self.version >= wide_from else 2)


def parse(data: bytes) -> tuple[dict[int, Item], int]:
    """The items by their number, and the number of the primary image."""
    top = dict(boxes(data))
    if b"moov" in top:
        raise FileError("AVIF and HEIF sequences are not supported")
    if b"meta" not in top:
        raise FileError(CUT_OFF)
    meta = dict(boxes(top[b"meta"][4:]))
    items = {}
    listing = _Fields(meta[b"iinf"])
    listing.identifier()
    for _, content in boxes(listing.read()):
        entry = _Fields(content)
        number = entry.identifier(wide_from=3)
        entry.number(2)
        items[number] = Item(entry.read(4), [*entry.read().split(b"\0"), b""][1])
    _locate(items, _Fields(meta[b"iloc"]), [memoryview(data), meta.get(b"idat", memoryview(b""))])
    _associate(items, meta[b"iprp"])
    if b"iref" in meta:
        width = 4 if meta[b"iref"][0] else 2
        for kind, content in boxes(meta[b"iref"][4:]):
            targets = [int.from_bytes(content[at : at + width]) for at in range(width + 2, len(content), width)]
            if source := items.get(int.from_bytes(content[:width])):
                source.references.setdefault(kind, []).extend(targets)
    return items, _Fields(meta[b"pitm"]).identifier()


def _locate(items: dict[int, Item], fields: _Fields, sources: list[memoryview]) -> None:
    offset_size, length_size = divmod(fields.number(1), 16)
    base_size, index_size = divmod(fields.number(1), 16)
    for _ in range(fields.identifier(wide_from=2)):
        item = items[fields.identifier(wide_from=2)]
        source = sources[fields.number(2) & 15 if fields.version else 0]
        fields.number(2)
        base = fields.number(base_size)
        for _ in range(fields.number(2)):
            fields.number(index_size if fields.version else 0)
            start = base + fields.number(offset_size)
            end = start + (fields.number(length_size) or len(source) - start)
            if end > len(source):
                raise FileError(CUT_OFF)
            item.extents.append(source[start:end])


def _associate(items: dict[int, Item], content: memoryview) -> None:
    properties = [(name, bytes(data)) for name, data in boxes(dict(boxes(content))[b"ipco"])]
    for fields in (_Fields(data) for name, data in boxes(content) if name == b"ipma"):
        for _ in range(fields.number(4)):
            item = items[fields.identifier()]
            for _ in range(fields.number(1)):
                # The top bit marks a property as essential, and 0 is no property.
                index = fields.number(2) & 0x7FFF if fields.flags & 1 else fields.number(1) & 0x7F
                item.properties += properties[index - 1 : index] if index else []
