"""The marker segments of a JPEG stream."""

import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from ungrain.errors import FileError
from ungrain.files.limits import CUT_OFF, take

SOI = b"\xff\xd8"
APP0, APP1, APP2, APP11, APP13, APP14, APP15, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xEF, 0xFE
MAX_PAYLOAD = 65533
_EOI, _SOS, _DQT = 0xD9, 0xDA, 0xDB
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # Any but the restart markers, which belong to a scan.


class Segment(NamedTuple):
    marker: int
    data: bytes
    offset: int = 0  # Of `data` in the stream that it came from.

    def pack(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.data) + 2) + self.data

    @property
    def is_metadata(self) -> bool:
        return APP0 <= self.marker <= APP15 or self.marker == COMMENT


class Kind(NamedTuple):
    """A sort of segment, known by its marker and the name that opens it."""

    marker: int
    name: bytes

    def matches(self, segment: Segment) -> bool:
        return segment.marker == self.marker and segment.data.startswith(self.name)

    def payloads(self, segments: list[Segment]) -> list[bytes]:
        return [segment.data[len(self.name) :] for segment in segments if self.matches(segment)]

    def segment(self, payload: bytes) -> Segment:
        return Segment(self.marker, self.name + payload)

    def pieces(self, payload: bytes, header: int = 0) -> list[bytes]:
        """The payload cut to fit in segments, leaving room in each for a header."""
        room = MAX_PAYLOAD - len(self.name) - header
        return [payload[start : start + room] for start in range(0, len(payload), room)]


ADOBE = Kind(APP14, b"Adobe")


@dataclass(frozen=True)
class Coding:
    """How an image was compressed."""

    width: int
    height: int
    bits: int
    process: int  # The frame marker.
    sampling: tuple[tuple[int, int], ...]  # For each component.
    steps: tuple[tuple[int, ...], ...]  # The quantisation table of each component.
    rgb: bool  # Three components that are not YCbCr.

    @property
    def progressive(self) -> bool:
        return self.process & 3 == 2

    @property
    def ordinary(self) -> bool:
        """Lossy and 8-bit, as is all that ungrain writes."""
        return self.bits == 8 and self.process & 3 != 3


def read_header(stream: BinaryIO) -> list[Segment]:
    """The segments from the stream's position to the first scan. Stray bytes between them are skipped."""
    if take(stream, 2) != SOI:
        raise ValueError("no start-of-image marker")
    segments: list[Segment] = []
    previous = 0
    while not segments or segments[-1].marker != _SOS:
        byte = take(stream, 1)[0]
        if _MARKER.match(bytes((previous, byte))):
            length = int.from_bytes(take(stream, 2)) - 2
            segments.append(Segment(byte, take(stream, length), stream.tell() - length))
        previous = byte
    return segments


def find_end(data: bytes, start: int) -> int:
    """The position after the end-of-image marker. libjpeg would fill a cut-off picture with grey and say nothing."""
    while match := _MARKER.search(data, start):
        if match[0][1] == _EOI:
            return match.end()
        if match[0] == SOI:
            break
        start = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
    raise FileError(CUT_OFF)


def coding_of(segments: list[Segment]) -> Coding:
    frame = next((segment for segment in segments if segment.marker in _FRAME_MARKERS), None)
    if frame is None:
        raise ValueError("no frame header")
    tables = {}
    for data in (segment.data for segment in segments if segment.marker == _DQT):
        while data:
            table = struct.Struct(">64H" if data[0] >> 4 else "64B")
            tables[data[0] & 15] = table.unpack_from(data, 1)
            data = data[1 + table.size :]
    bits, height, width, count = struct.unpack_from(">BHHB", frame.data)
    components = frame.data[6 : 6 + 3 * count]
    untransformed = any(payload[6:7] == b"\0" for payload in ADOBE.payloads(segments)) or components[::3] == b"RGB"
    return Coding(
        width,
        height,
        bits,
        frame.marker,
        sampling=tuple(divmod(factors, 16) for factors in components[1::3]),
        # A table that comes after the first scan is taken to be the finest there is.
        steps=tuple(tables.get(index, (1,) * 64) for index in components[2::3]),
        rgb=count == 3 and untransformed and not any(segment.data.startswith(b"JFIF\0") for segment in segments),
    )
