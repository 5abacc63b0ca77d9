"""Reads JPEG XL at its full depth, with the metadata in its boxes."""

from typing import BinaryIO

import numpy as np

from ungrain.errors import FileError
from ungrain.files.formats.boxes import boxes, exif_of
from ungrain.files.formats.jxl.libjxl import Decoder, Info
from ungrain.files.limits import MAX_METADATA_BYTES, check_sizes
from ungrain.files.metadata import colour, resolution, xmp
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import Frame, Metadata, Picture, lost, white_of
from ungrain.pixels import bands

_RELATIVE_COLORIMETRIC = 1
_LEFT_BEHIND = {b"jhgm": "the HDR gain map", b"jumb": "the content credentials (JUMBF)"}


def _dtype(info: Info) -> np.dtype:
    if info.exponent_bits or info.bits > 16:
        return np.dtype(np.float16 if (info.bits, info.exponent_bits) == (16, 5) else np.float32)
    return np.dtype(np.uint8 if info.bits <= 8 else np.uint16)


def _output(info: Info) -> str:
    return "TIFF" if _dtype(info).kind == "f" or info.premultiplied else "PNG"


def output(stream: BinaryIO) -> str:
    with Decoder(stream.read()) as decoder:
        return _output(decoder.info)


def read(stream: BinaryIO) -> Picture:
    data = stream.read()
    with Decoder(data) as decoder:
        info = decoder.info
        check_sizes([(info.width, info.height)])
        if info.have_animation:
            raise FileError("animated JPEG XL is not supported")
        icc, decoded_icc = decoder.profiles()
        if icc[16:20] == b"CMYK":
            raise FileError("CMYK JPEG XL is not supported")
        alpha = bool(info.alpha_bits)
        pixels = decoder.pixels(_dtype(info) if icc == decoded_icc else np.dtype(np.float32), info.colours + alpha)
    if icc != decoded_icc:
        pixels = _restore(pixels, decoded_icc, icc, info)
    found = _metadata_boxes(data) if info.have_container else {}
    exif = Exif.parse(exif_of(found.get(b"Exif", b"")))
    frame = Frame.of(
        pixels[..., 0] if pixels.shape[2] == 1 else pixels,
        premultiplied=alpha and bool(info.premultiplied),
        white=white_of(info.bits) if pixels.dtype.kind == "u" else None,
        metadata=Metadata(
            icc=icc,
            cicp=colour.hdr_cicp(icc),
            exif=exif.with_orientation(info.orientation),  # The codestream's orientation overrules EXIF's.
            xmp=xmp.with_orientation(xmp.clean(found.get(b"xml ", b"")), info.orientation),
            resolution=resolution.from_tags(exif.directory),
        ),
    )
    things = [thing for name, thing in _LEFT_BEHIND.items() if name in found]
    if info.extras > alpha:
        things.append("the extra channels")
    return Picture("JPEG XL", [frame], output=_output(info), notes=tuple(map(lost, things)))


def _restore(linear: np.ndarray, source: bytes, target: bytes, info: Info) -> np.ndarray:
    """Pixels in the original's profile and depth, from floats, which hold the colours outside sRGB too."""
    import imagecodecs

    pixels = np.empty(linear.shape, _dtype(info))
    space, channels = ("gray", 0) if info.colours == 1 else ("rgb", slice(3))
    for rows in bands(linear):
        band = linear[rows]
        values = np.ascontiguousarray(band[..., channels])
        band[..., channels] = imagecodecs.cms_transform(
            values, source, target, colorspace=space, outcolorspace=space, intent=_RELATIVE_COLORIMETRIC
        )
        pixels[rows] = band if pixels.dtype.kind == "f" else np.rint(band.clip(0, 1) * (2**info.bits - 1))
    return pixels


def _metadata_boxes(data: bytes) -> dict[bytes, bytes]:
    import imagecodecs

    found: dict[bytes, bytes] = {}
    for name, content in boxes(data):
        if name == b"brob":  # Another box, compressed.
            found[bytes(content[:4])] = bytes(imagecodecs.brotli_decode(bytes(content[4:]), out=MAX_METADATA_BYTES))
        elif name not in (b"jxlc", b"jxlp"):
            found[name] = bytes(content)
    return found
