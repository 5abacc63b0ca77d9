"""Metadata from and to PNG chunks."""

import struct
import zlib

from ungrain.files.formats.png.chunks import Chunk
from ungrain.files.limits import inflate
from ungrain.files.metadata import colour, photoshop, resolution, xmp
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import Metadata, Resolution

TEXT = (b"tEXt", b"zTXt", b"iTXt")
_XMP = b"XML:com.adobe.xmp"
_RAW = b"Raw profile type "  # ImageMagick's way to store a block as text, which other programs follow.
_ROLES = {
    _XMP: "xmp",
    _RAW + b"xmp": "xmp",
    _RAW + b"exif": "exif",
    _RAW + b"APP1": "exif",
    _RAW + b"iptc": "iptc",
    _RAW + b"8bim": "iptc",
}
_INCH = 0.0254


def role(chunk: Chunk) -> str | None:
    """Which of EXIF, XMP and IPTC the chunk holds, if any."""
    if chunk.name in TEXT:
        name = _ROLES.get(chunk.data.partition(b"\0")[0])
        return "xmp" if name == "exif" and _payload(chunk).startswith(b"http://ns.adobe.com/xap/") else name
    return "exif" if chunk.name == b"eXIf" else None


def _payload(chunk: Chunk) -> bytes:
    if chunk.name not in TEXT:
        return chunk.data
    keyword, _, text = chunk.data.partition(b"\0")
    if chunk.name == b"zTXt":
        text = inflate(text[1:])
    elif chunk.name == b"iTXt":
        compressed, text = text[0], text[2:].split(b"\0", 2)[2]
        text = inflate(text) if compressed else text
    if keyword.startswith(_RAW):  # An empty line, a name, the length, and then hexadecimal digits.
        _, length, digits = text.lstrip(b"\n").split(b"\n", 2)
        return bytes.fromhex(b"".join(digits.split())[: 2 * int(length)].decode())
    return text


def read_xmp(chunks: list[Chunk]) -> bytes:
    packet = next((_payload(chunk) for chunk in chunks if role(chunk) == "xmp"), b"")
    return xmp.clean(packet.removeprefix(b"http://ns.adobe.com/xap/1.0/\0"))


def read(chunks: list[Chunk], grey: bool) -> Metadata:
    named = {chunk.name: chunk.data for chunk in chunks}
    exif = Exif.parse(named.get(b"eXIf") or next((_payload(c) for c in chunks if role(c) == "exif"), b""))
    blocks = [_payload(chunk) for chunk in chunks if role(chunk) == "iptc"]
    resources = next(filter(None, map(photoshop.parse, blocks)), ())
    cicp = (named[b"cICP"][0], named[b"cICP"][1]) if len(named.get(b"cICP", b"")) == 4 else None
    return Metadata(
        icc=inflate(named[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in named else b"",
        cicp=cicp,
        light_levels={name: named[name] for name in (b"mDCV", b"cLLI") if name in named},
        implied_icc=colour.cicp_profile(cicp, grey) if cicp else _gamma_profile(named, grey),
        exif=exif,
        xmp=read_xmp(chunks),
        iptc=next((block for block in blocks if block.startswith(b"\x1c")), photoshop.iptc_of(resources)),
        photoshop=resources,
        resolution=_resolution(named.get(b"pHYs", b"")) or resolution.from_tags(exif.directory),
    )


def _gamma_profile(named: dict[bytes, bytes], grey: bool) -> bytes:
    """The profile that gAMA and cHRM stand for, unless they are the usual approximation of sRGB or overruled."""
    if b"sRGB" in named or b"iCCP" in named:
        return b""
    gamma = int.from_bytes(named.get(b"gAMA", b"")) / 100_000 or 1 / 2.2
    primaries = colour.SRGB_PRIMARIES
    if len(named.get(b"cHRM", b"")) == 32:
        primaries = tuple(value / 100_000 for value in struct.unpack(">8I", named[b"cHRM"]))
    if abs(gamma * 2.2 - 1) < 0.02 and primaries == colour.SRGB_PRIMARIES:
        return b""
    return colour.profile(primaries, lambda values: values ** (1 / gamma), grey)


def _resolution(data: bytes) -> Resolution | None:
    x, y, per_metre = struct.unpack_from(">IIB", data.ljust(9, b"\0"))
    scale = _INCH if per_metre else 1
    return Resolution(x * scale, y * scale, bool(per_metre)) if x and y else None


def edited(metadata: Metadata, notes: list[str]) -> list[Chunk]:
    """The chunks that are written afresh even for a PNG input."""
    chunks = []
    if block := metadata.exif.to_block(notes):
        chunks.append(Chunk(b"eXIf", block))
    if metadata.xmp:
        chunks.append(Chunk(b"iTXt", _XMP + bytes(5) + metadata.xmp))
    if block := photoshop.pack(metadata.photoshop, metadata.iptc):
        text = f"\nIPTC profile\n{len(block):8}\n" + block.hex("\n", -36) + "\n"
        chunks.append(Chunk(b"zTXt", _RAW + b"iptc\0\0" + zlib.compress(text.encode())))
    return chunks


def translated(metadata: Metadata) -> list[Chunk]:
    """The chunks for the colour tags and resolution of another format."""
    chunks = [Chunk(name, data) for name, data in metadata.light_levels.items()]
    if metadata.cicp:
        chunks.insert(0, Chunk(b"cICP", bytes((*metadata.cicp, 0, 1))))  # RGB, at full range.
    if metadata.icc:
        chunks.append(Chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.resolution:
        x, y, per_inch = metadata.resolution
        x, y = (min(max(round(value / _INCH if per_inch else value), 1), 2**31 - 1) for value in (x, y))
        chunks.append(Chunk(b"pHYs", struct.pack(">IIB", x, y, per_inch)))
    return chunks
