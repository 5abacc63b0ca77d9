"""Reads a PNG file. The codec sees only the pixel chunks, so that it applies no gamma and no colour key."""

import struct
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from ungrain.files.formats.png import blocks
from ungrain.files.formats.png.chunks import HEADER, PALETTE, SIGNATURE, Chunk, Place, walk
from ungrain.files.limits import check_sizes
from ungrain.files.picture import Frame, Picture, lost, white_of

# The standard chunks that are marked unsafe to copy and yet stay true of the denoised picture.
_STILL_TRUE = {b"PLTE", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI", b"sBIT", b"bKGD"}
_STILL_TRUE |= {b"sPLT", b"tIME", b"pCAL", b"sCAL", b"sTER", b"acTL"}
# A palette's histogram, Apple's index of the compressed data, and previews.
_OBSOLETE = {b"hIST", b"iDOT", b"prVW", b"mkBT"}
# What `Metadata` or the pixels carry into another format, or what means nothing there.
_PORTABLE = _STILL_TRUE - {b"tIME", b"pCAL", b"sCAL", b"sTER", b"bKGD"} | {b"pHYs"}


@dataclass
class _Image:
    width: int
    height: int
    control: bytes | None = None  # The fcTL chunk, less its sequence number.
    data: list[Place] = field(default_factory=list)


def read_xmp(stream: BinaryIO) -> bytes:
    return blocks.read_xmp([place.read(stream) for place in walk(stream) if place.name in blocks.TEXT])


def sizes(stream: BinaryIO) -> list[tuple[int, int]]:
    return [HEADER.unpack(next(walk(stream)).read(stream).data)[:2]]


def read(stream: BinaryIO) -> Picture:
    places = walk(stream)
    header = HEADER.unpack(next(places).read(stream).data)
    width, height, bits, kind = header[:4]
    check_sizes([(width, height)])
    images, chunks = [_Image(width, height)], []
    for place in places:
        if place.name in (b"IDAT", b"fdAT"):
            images[-1].data.append(place)
        elif place.name == b"fcTL":
            control = place.read(stream).data[4:]
            if images[-1].data:
                images.append(_Image(*struct.unpack_from(">II", control)))
            images[-1].control = control
        else:
            chunks.append(place.read(stream))
    check_sizes((image.width, image.height) for image in images)

    named = {chunk.name: chunk for chunk in chunks}
    palette = [named[name] for name in (b"PLTE", b"tRNS") if name in named and kind == PALETTE]
    key = None
    if b"tRNS" in named and len(named[b"tRNS"].data) == {0: 2, 2: 6}.get(kind):
        key = tuple(int(value) & (2**bits - 1) for value in np.frombuffer(named[b"tRNS"].data, ">u2"))
    white = None if kind == PALETTE else white_of(bits)
    metadata = blocks.read(chunks, grey=not kind & 2)
    frames = []
    for image in images:
        pixels = _decode(stream, image, header[2:], palette)
        if white:
            pixels >>= 8 - bits
        frames.append(Frame.of(pixels, key=key, white=white, metadata=metadata, native=image.control))

    notes: list[str] = []
    kept = _kept(chunks, notes)
    if kind == PALETTE:
        kept = _without_palette(kept, named[b"PLTE"].data, alpha=frames[0].alpha is not None)
        notes.append("The palette is expanded to RGB.")
    names = tuple(_name(chunk) for chunk in kept if chunk.name not in _PORTABLE)
    return Picture("PNG", frames, animated=len(frames) > 1, native=kept, native_only=names, notes=tuple(notes))


def _decode(stream: BinaryIO, image: _Image, coding: tuple[int, ...], palette: list[Chunk]) -> np.ndarray:
    import imagecodecs

    data = bytearray(SIGNATURE)
    for chunk in (Chunk(b"IHDR", HEADER.pack(image.width, image.height, *coding)), *palette):
        data += chunk.pack()
    for place in image.data:
        compressed = place.read(stream).data
        data += Chunk(b"IDAT", compressed[4:] if place.name == b"fdAT" else compressed).pack()
        del compressed
    data += Chunk(b"IEND", b"").pack()
    return imagecodecs.png_decode(data)


def _kept(chunks: list[Chunk], notes: list[str]) -> list[Chunk]:
    kept = []
    for chunk in chunks:
        if chunk.name in _OBSOLETE or blocks.role(chunk):
            continue
        if chunk.name in _STILL_TRUE or chunk.name[3:].islower():
            kept.append(chunk)
        else:
            notes.append(lost(f"{_name(chunk)}, which depends on the old pixels"))
    return kept


def _without_palette(chunks: list[Chunk], palette: bytes, alpha: bool) -> list[Chunk]:
    result = []
    for name, data in chunks:
        if name == b"bKGD":
            data = struct.pack(">3H", *palette[3 * int.from_bytes(data) :][:3].ljust(3, b"\0"))
        elif name == b"sBIT" and alpha:
            data += b"\x08"
        if name not in (b"PLTE", b"tRNS"):
            result.append(Chunk(name, data))
    return result


def _name(chunk: Chunk) -> str:
    return "the PNG text" if chunk.name in blocks.TEXT else f"the PNG chunk {chunk.name.decode()}"
