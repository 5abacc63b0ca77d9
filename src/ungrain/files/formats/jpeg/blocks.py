"""Metadata from and to JPEG segments."""

import hashlib
import struct

from ungrain.files.formats.jpeg.segments import APP0, APP1, APP2, APP13, MAX_PAYLOAD, Kind, Segment
from ungrain.files.metadata import exif, photoshop, resolution, xmp
from ungrain.files.picture import Metadata, Resolution, lost

JFIF = Kind(APP0, b"JFIF\0")
EXIF = Kind(APP1, exif.PREFIX)
XMP = Kind(APP1, b"http://ns.adobe.com/xap/1.0/\0")
XMP_EXTENSION = Kind(APP1, b"http://ns.adobe.com/xmp/extension/\0")
ICC = Kind(APP2, b"ICC_PROFILE\0")
PHOTOSHOP = Kind(APP13, b"Photoshop 3.0\0")
KINDS = (JFIF, EXIF, XMP, XMP_EXTENSION, ICC, PHOTOSHOP)


def read_xmp(segments: list[Segment]) -> bytes:
    first, *others = map(xmp.clean, XMP.payloads(segments) or [b""])
    for packet in others:
        first = xmp.merge(first, packet)
    return first


def read(segments: list[Segment]) -> Metadata:
    tags = exif.Exif.parse(b"".join(_first_exif(EXIF.payloads(segments))))
    resources = photoshop.parse(b"".join(PHOTOSHOP.payloads(segments)))
    packet = read_xmp(segments)
    # Each piece of an extension opens with the digest that the main packet names, the whole length and its offset.
    pieces = sorted(piece for piece in XMP_EXTENSION.payloads(segments) if piece[:32] in packet)
    return Metadata(
        icc=b"".join(piece[2:] for piece in sorted(ICC.payloads(segments), key=lambda piece: piece[:1])),
        exif=tags,
        xmp=packet,
        xmp_extension=xmp.clean(b"".join(piece[40:] for piece in pieces)),
        iptc=photoshop.iptc_of(resources),
        photoshop=resources,
        resolution=resolution.from_tags(tags.directory) or _jfif_resolution(segments),
    )


def _first_exif(payloads: list[bytes]) -> list[bytes]:
    """A long block runs on over several segments; a segment with a header of its own starts another block."""
    headers = [index for index, payload in enumerate(payloads) if index and payload[:4] in (b"II*\0", b"MM\0*")]
    return payloads[: min(headers, default=len(payloads))]


def _jfif_resolution(segments: list[Segment]) -> Resolution | None:
    for payload in JFIF.payloads(segments):
        unit, x, y = struct.unpack_from(">2xBHH", payload.ljust(7, b"\0"))
        if x and y and (unit or x != y):
            scale = 2.54 if unit == 2 else 1
            return Resolution(x * scale, y * scale, unit != 0)
    return None


def jfif(density: Resolution | None) -> Segment:
    x, y, per_inch = density or Resolution(1, 1, False)
    x, y = (min(max(round(value), 1), 65535) for value in (x, y))
    return JFIF.segment(struct.pack(">BBBHHH", 1, 1, per_inch, x, y, 0))


def write(metadata: Metadata, notes: list[str]) -> list[Segment]:
    profile = ICC.pieces(metadata.icc, header=2)
    if len(profile) > 255:
        notes.append(lost("the ICC profile, which is too large for JPEG"))
        profile = []
    return [
        *map(EXIF.segment, EXIF.pieces(metadata.exif.to_block(notes))),
        *_xmp_segments(metadata.xmp, metadata.xmp_extension),
        *(ICC.segment(bytes((number, len(profile))) + piece) for number, piece in enumerate(profile, 1)),
        *map(PHOTOSHOP.segment, PHOTOSHOP.pieces(photoshop.pack(metadata.photoshop, metadata.iptc))),
    ]


def _xmp_segments(packet: bytes, extension: bytes) -> list[Segment]:
    room = MAX_PAYLOAD - len(XMP.name) - 400  # Leaves space to name an extension.
    if len(packet) > room:
        packet = xmp.without_padding(packet)
    if len(packet) > room:
        packet, extension = xmp.split(xmp.merge(packet, extension))
    if not extension:
        return [XMP.segment(packet)] if packet else []
    digest = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()
    segments = [XMP.segment(packet if digest in packet else xmp.pointing_to(packet, digest))]
    offset = 0
    for piece in XMP_EXTENSION.pieces(extension, header=40):
        segments.append(XMP_EXTENSION.segment(digest + struct.pack(">II", len(extension), offset) + piece))
        offset += len(piece)
    return segments
