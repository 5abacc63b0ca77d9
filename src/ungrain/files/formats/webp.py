"""WebP, still and animated."""

import io
import struct
from collections.abc import Container
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from ungrain.errors import FileError
from ungrain.files.limits import CUT_OFF, check_sizes, size_of, take
from ungrain.files.metadata import resolution, xmp
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import Frame, Metadata, Picture, lost
from ungrain.pixels import bands

QUALITY = 98
MIN_PSNR = 40
_IMAGE = (b"ALPH", b"VP8 ", b"VP8L")
_REWRITTEN = (*_IMAGE, b"VP8X", b"ICCP", b"ANIM", b"ANMF", b"EXIF", b"XMP ", b"C2PA")
_ICC, _ALPHA, _EXIF, _XMP, _ANIMATION = 0x20, 0x10, 0x08, 0x04, 0x02  # The flags of VP8X.
Chunks = list[tuple[bytes, bytes]]


@dataclass(frozen=True)
class _Image:
    lossless: bool
    placement: bytes = b""  # The position, size, duration and blending of an animation's frame.


@dataclass(frozen=True)
class _File:
    header: bytes  # VP8X
    animation: bytes  # ANIM
    others: Chunks


def _read_chunks(stream: BinaryIO, end: int, only: Container[bytes] | None = None) -> Chunks:
    chunks = []
    while stream.tell() + 8 <= end:
        name, length = struct.unpack("<4sI", take(stream, 8))
        following = stream.tell() + length + length % 2
        if only is None or name in only:
            chunks.append((name, take(stream, length)))
        stream.seek(following)
    return chunks


def _read_file(stream: BinaryIO, only: Container[bytes] | None = None) -> Chunks:
    end = 8 + int.from_bytes(take(stream, 12)[4:8], "little")
    if end > size_of(stream):
        raise FileError(CUT_OFF)
    return _read_chunks(stream, end, only)


def _pack(chunks: Chunks) -> list[bytes]:
    return [part for name, data in chunks for part in (name, struct.pack("<I", len(data)), data, bytes(len(data) % 2))]


def _pack_file(chunks: Chunks) -> list[bytes]:
    parts = _pack(chunks)
    return [b"RIFF", struct.pack("<I", 4 + sum(map(len, parts))), b"WEBP", *parts]


def _header(flags: int, width: int, height: int) -> bytes:
    return struct.pack("<I", flags) + (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")


def _size(image: dict[bytes, bytes]) -> tuple[int, int]:
    if b"VP8L" in image:
        (fields,) = struct.unpack_from("<I", image[b"VP8L"], 1)
        return (fields & 0x3FFF) + 1, (fields >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", image[b"VP8 "], 6)
    return width & 0x3FFF, height & 0x3FFF


def read_xmp(stream: BinaryIO) -> bytes:
    return xmp.clean(dict(_read_file(stream, [b"XMP "])).get(b"XMP ", b""))


def _images(chunks: Chunks) -> list[tuple[bytes, dict[bytes, bytes]]]:
    """Each frame's placing, if it is animated, and its chunks."""
    frames = [data for name, data in chunks if name == b"ANMF"]
    animation = [(data[:16], dict(_read_chunks(io.BytesIO(data[16:]), len(data) - 16))) for data in frames]
    return animation or [(b"", dict(chunks))]


def sizes(stream: BinaryIO) -> list[tuple[int, int]]:
    return [_size(image) for _, image in _images(_read_file(stream))]


def read(stream: BinaryIO) -> Picture:
    import imagecodecs

    chunks = _read_file(stream)
    named = dict(chunks)
    images = _images(chunks)
    if header := named.get(b"VP8X", b""):
        check_sizes([(int.from_bytes(header[4:7], "little") + 1, int.from_bytes(header[7:10], "little") + 1)])
    check_sizes(_size(image) for _, image in images)
    exif = Exif.parse(named.get(b"EXIF", b""))
    metadata = Metadata(
        icc=named.get(b"ICCP", b""),
        exif=exif,
        xmp=xmp.clean(named.get(b"XMP ", b"")),
        resolution=resolution.from_tags(exif.directory),
    )
    frames = []
    for placement, image in images:
        still = [(name, image[name]) for name in _IMAGE if name in image]
        if b"ALPH" in image:
            still.insert(0, (b"VP8X", _header(_ALPHA, *_size(image))))
        pixels = imagecodecs.webp_decode(b"".join(_pack_file(still)))
        frames.append(Frame.of(pixels, metadata=metadata, native=_Image(b"VP8L" in image, placement)))
    others = [(name, data) for name, data in chunks if name not in _REWRITTEN]
    return Picture(
        "WebP",
        frames,
        animated=len(frames) > 1,
        native=_File(header, named.get(b"ANIM", b""), others),
        native_only=tuple(f"the WebP chunk {name.decode('latin-1')!r}" for name, _ in others),
        notes=(lost("the content credentials, which are signed over the old pixels"),) if b"C2PA" in named else (),
    )


def write(picture: Picture, stream: BinaryIO) -> list[str]:
    notes: list[str] = []
    source: _File = picture.native or _File(b"", b"", [])
    first = picture.frames[0]
    metadata = first.metadata
    exif = metadata.exif.with_tags(resolution.missing_tags(metadata.resolution, metadata.exif.directory))
    block = exif.to_block(notes)
    if first.native and first.native.placement:
        images = [(b"ANMF", b"".join([each.native.placement, *_pack(_encode(each, notes))])) for each in picture.frames]
    else:
        images = _encode(first, notes)
    alpha = any(frame.alpha is not None for frame in picture.frames) or (source.header and source.header[0] & _ALPHA)
    present = {_ICC: metadata.icc, _ALPHA: alpha, _EXIF: block, _XMP: metadata.xmp, _ANIMATION: source.animation}
    header = _header(sum(flag for flag, value in present.items() if value), *first.pixels.shape[1::-1])
    chunks = [
        (b"VP8X", header[:4] + (source.header or header)[4:]),
        (b"ICCP", metadata.icc),
        (b"ANIM", source.animation),
        *images,
        (b"EXIF", block),
        (b"XMP ", metadata.xmp),
        *source.others,
    ]
    stream.writelines(_pack_file([(name, data) for name, data in chunks if data]))
    return notes


def _encode(frame: Frame, notes: list[str]) -> Chunks:
    """Lossy WebP always halves the colour resolution, so it is used only for a lossy input, and only if it is close."""
    import imagecodecs

    pixels = np.ascontiguousarray(frame.pixels)
    if frame.native and not frame.native.lossless:
        data = imagecodecs.webp_encode(pixels, QUALITY, lossless=False, method=2)
        if _is_close(pixels, imagecodecs.webp_decode(data)):
            return _read_file(io.BytesIO(data), _IMAGE)
        notes.append("Written as lossless WebP: lossy WebP would change the picture visibly.")
    data = imagecodecs.webp_encode(pixels, 10, lossless=True, method=1)  # The level is the effort.
    return _read_file(io.BytesIO(data), _IMAGE)


def _is_close(pixels: np.ndarray, decoded: np.ndarray) -> bool:
    squares, count = 0.0, 0
    for rows in bands(pixels):
        difference = pixels[rows, :, :3].astype(np.float32) - decoded[rows, :, :3]
        if pixels.shape[2] == 4:
            difference = difference[pixels[rows, :, 3] > 0]
        squares, count = squares + float(np.square(difference).sum()), count + difference.size
    return squares <= count * 255**2 / 10 ** (MIN_PSNR / 10)
