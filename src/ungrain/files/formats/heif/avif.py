"""Reads AVIF at its full depth. The codec gives the stored pixels, so cropping and orientation are done here."""

import struct
from typing import BinaryIO

import numpy as np

from ungrain.files.formats.heif import blocks, items
from ungrain.files.limits import check_sizes
from ungrain.files.picture import Frame, Picture, white_of

# EXIF orientation by quarter turns anticlockwise, for the mirror that follows: none, top to bottom, left to right.
_ORIENTATIONS = {b"": (1, 8, 3, 6), b"\0": (4, 5, 2, 7), b"\1": (2, 7, 4, 5)}


def read(stream: BinaryIO) -> Picture:
    import imagecodecs

    data = stream.read()
    found, primary = items.parse(data)
    image = blocks.described(found, primary)
    check_sizes([image.size])
    pixels = _crop(imagecodecs.avif_decode(data, numthreads=1), image.find(b"clap"))
    depth_flags = image.find(b"av1C")[2]
    bits = 8 if not depth_flags & 0x40 else 12 if depth_flags & 0x20 else 10
    orientation = _ORIENTATIONS[image.find(b"imir")][int.from_bytes(image.find(b"irot")) & 3]
    metadata = blocks.read(found, primary, orientation, grey=np.atleast_3d(pixels).shape[2] < 3)
    notes = blocks.left_behind(found, [primary])
    if b"prem" in found[primary].references:
        notes += ("Premultiplied alpha is now straight.",)
    return Picture("AVIF", [Frame.of(pixels, white=white_of(bits), metadata=metadata)], output="PNG", notes=notes)


def _crop(pixels: np.ndarray, aperture: bytes) -> np.ndarray:
    """The clean aperture is a size and the offset of its centre, as four fractions."""
    if not aperture:
        return pixels
    width, height, right, down = (top / bottom for top, bottom in struct.iter_unpack(">iI", aperture))
    left = max(0, int(right + (pixels.shape[1] - width) / 2))
    top = max(0, int(down + (pixels.shape[0] - height) / 2))
    pixels = pixels[top : top + round(height), left : left + round(width)]
    check_sizes([pixels.shape[1::-1]])
    return pixels
