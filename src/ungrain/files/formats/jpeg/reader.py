"""Reads a JPEG file: the first image, any further views, and everything else as bytes."""

import io
from dataclasses import dataclass, replace
from typing import BinaryIO, NamedTuple

from ungrain.errors import FileError
from ungrain.files.formats.jpeg import blocks, mpf
from ungrain.files.formats.jpeg import segments as jpeg
from ungrain.files.formats.jpeg.segments import Coding, Kind, Segment
from ungrain.files.limits import CUT_OFF, check_sizes
from ungrain.files.metadata import xmp
from ungrain.files.picture import Frame, Picture, lost, white_of

_COLOURS = {1: "grey", 3: "rgb", 4: "cmyk"}
_THUMBNAIL = Kind(jpeg.APP0, b"JFXX\0")
_GAIN_MAP_MARKS = (b"hdr-gain-map", b"hdrgainmap", b"HDRGainMap", b"urn:iso:std:iso:ts:21496")


@dataclass(frozen=True)
class Image:
    """What a frame keeps of its JPEG stream."""

    coding: Coding
    jfif: list[Segment]
    adobe: list[Segment]
    others: list[Segment]


class Part(NamedTuple):
    """Something after the first image: the number of a frame, or bytes to copy."""

    content: int | bytes
    entry: int | None = None  # Its place in the index.


@dataclass(frozen=True)
class Tail:
    index: mpf.Index | None
    parts: list[Part]


def read_xmp(stream: BinaryIO) -> bytes:
    return blocks.read_xmp(jpeg.read_header(stream))


def output(stream: BinaryIO) -> str:
    return "JPEG" if jpeg.coding_of(jpeg.read_header(stream)).ordinary else "TIFF"


def sizes(stream: BinaryIO) -> list[tuple[int, int]]:
    coding = jpeg.coding_of(jpeg.read_header(stream))
    return [(coding.width, coding.height)]


def read(stream: BinaryIO) -> Picture:
    header = jpeg.read_header(stream)
    coding = jpeg.coding_of(header)
    check_sizes([(coding.width, coding.height)])
    stream.seek(0)
    data = stream.read()
    notes: list[str] = []
    index = mpf.Index.find(header)
    end = jpeg.find_end(data, header[-1].offset)
    parts, views = _split_tail(data, end, index, notes)

    images = [(header, data)]
    for view in views:
        view_header = jpeg.read_header(io.BytesIO(view))
        jpeg.find_end(view, view_header[-1].offset)
        images.append((view_header, view))
    check_sizes((each.width, each.height) for each in (jpeg.coding_of(segments) for segments, _ in images))
    frames = [_decode(segments, image, notes) for segments, image in images]
    first = frames[0]
    first.native.others[:] = [segment for segment in first.native.others if not mpf.MPF.matches(segment)]
    if not parts:
        frames[0] = replace(first, metadata=replace(first.metadata, xmp=xmp.without_attachments(first.metadata.xmp)))
    return Picture(
        "JPEG",
        frames,
        output="" if coding.ordinary else "TIFF",
        native=Tail(index, parts),
        native_only=_names(first.native.others, parts),
        notes=tuple(notes),
    )


def _split_tail(
    data: bytes, position: int, index: mpf.Index | None, notes: list[str]
) -> tuple[list[Part], list[bytes]]:
    """The parts from `position` on, less previews, and the streams of those that are views to denoise."""
    parts: list[Part] = []
    views: list[bytes] = []
    origin, entries = (index.origin, index.entries) if index else (0, [])
    for number, entry in sorted(list(enumerate(entries))[1:], key=lambda item: item[1].offset):
        start = origin + entry.offset
        if start < position or not data.startswith(jpeg.SOI, start):
            if not entry.is_preview:  # Editors often copy the index without the images.
                notes.append("An image that the input's index lists is missing from the input.")
            continue
        if start + entry.length > len(data):
            raise FileError(CUT_OFF)
        if start > position:
            parts.append(Part(data[position:start]))
        position = start + entry.length
        if entry.is_view:
            views.append(data[start:position])
            parts.append(Part(len(views), number))
        elif not entry.is_preview:
            parts.append(Part(data[start:position], number))
    if position < len(data):
        parts.append(Part(data[position:]))
    return parts, views


def _decode(header: list[Segment], data: bytes, notes: list[str]) -> Frame:
    import imagecodecs

    coding = jpeg.coding_of(header)
    if len(coding.sampling) not in _COLOURS:
        raise FileError(f"JPEG with {len(coding.sampling)} components is not supported")
    # Huffman coding spends at least a bit on each block of 8 x 8 pixels.
    if coding.process < 0xC8 and 8 * (len(data) - header[-1].offset) < coding.width * coding.height // 64:
        raise FileError(CUT_OFF)
    others = []
    for segment in header:
        if segment.marker == jpeg.APP11 and segment.data.startswith(b"JP") and b"jumb" in segment.data[:20]:
            notes.append(lost("the content credentials (JUMBF), which are signed over the old pixels"))
        elif segment.is_metadata and not any(kind.matches(segment) for kind in (*blocks.KINDS, jpeg.ADOBE, _THUMBNAIL)):
            others.append(segment)
    jfif = [blocks.JFIF.segment(payload[:7] + b"\0\0") for payload in blocks.JFIF.payloads(header)[:1]]
    return Frame(
        imagecodecs.jpeg8_decode(data),  # CMYK comes as it is stored: inverted, so larger values are lighter.
        _COLOURS[len(coding.sampling)],
        white=white_of(coding.bits),
        metadata=blocks.read(header),
        native=Image(coding, jfif, list(filter(jpeg.ADOBE.matches, header)), others),
    )


def _names(others: list[Segment], parts: list[Part]) -> tuple[str, ...]:
    names = [
        "the JPEG comment" if segment.marker == jpeg.COMMENT else f"an APP{segment.marker - jpeg.APP0} segment"
        for segment in others
    ]
    for content in (part.content for part in parts):
        if isinstance(content, bytes) and content.strip(b"\0\xff"):
            gain_map = any(mark in content[:65536] for mark in _GAIN_MAP_MARKS)
            names.append("the HDR gain map" if gain_map else "data after the picture, such as a depth map or video")
    return tuple(names)
