"""Compresses one JPEG image, never more coarsely than it was."""

import io
import tempfile
from functools import cache
from typing import Any

import numpy as np

from ungrain.files.formats.jpeg import segments as jpeg
from ungrain.files.formats.jpeg.segments import Coding

# A coarse input is written more finely, or its blocks would come back into the denoised picture.
MIN_QUALITY = 95
# Progressive coding holds all the coefficients, and Pillow a copy of the pixels: up to 12 bytes a pixel.
MAX_PROGRESSIVE_PIXELS = 50_000_000
_SUBSAMPLING = {(2, 1): "422", (2, 2): "420", (1, 2): "440", (4, 1): "411"}
_PILLOW_SUBSAMPLING = {"422": 1, "420": 2}


def encode(pixels: np.ndarray, source: Coding | None, notes: list[str]) -> bytes:
    import imagecodecs

    pixels = np.ascontiguousarray(pixels)
    channels = np.atleast_3d(pixels).shape[2]
    space = {1: "GRAYSCALE", 3: "RGB" if source and source.rgb else "YCbCr", 4: "CMYK"}[channels]
    quality, subsampling = MIN_QUALITY, "444"
    if source:
        quality = next(q for q in range(MIN_QUALITY, 101) if q == 100 or _is_as_fine(q, space, source))
        if space == "YCbCr" and source.sampling[1:] == ((1, 1), (1, 1)):
            subsampling = _SUBSAMPLING.get(source.sampling[0], "444")
    data = imagecodecs.jpeg8_encode(pixels, quality, subsampling=subsampling, optimize=False, **_spaces(space))
    if source and source.progressive:
        count = pixels.shape[0] * pixels.shape[1]
        # Pillow fails if a progressive stream outgrows its buffer, of two bytes a pixel or 64 KiB.
        if count <= MAX_PROGRESSIVE_PIXELS and len(data) < max(2 * count, 60_000):
            return _progressive(pixels, quality, subsampling, space)
        notes.append("Written as baseline JPEG: the picture is too large to encode progressively.")
    return bytes(data)


def _spaces(space: str) -> dict[str, Any]:
    return {"colorspace": "RGB" if space == "YCbCr" else space, "outcolorspace": space}


@cache
def _steps(quality: int, space: str, channels: int) -> tuple[tuple[int, ...], ...]:
    import imagecodecs

    data = imagecodecs.jpeg8_encode(np.zeros((8, 8, channels), np.uint8), quality, **_spaces(space))
    return jpeg.coding_of(jpeg.read_header(io.BytesIO(data))).steps


def _is_as_fine(quality: int, space: str, source: Coding) -> bool:
    return bool(np.less_equal(_steps(quality, space, len(source.steps)), source.steps).all())


def _progressive(pixels: np.ndarray, quality: int, subsampling: str, space: str) -> bytes:
    from PIL import Image

    # Pillow takes CMYK as ink, and inverts it.
    image = Image.frombytes("CMYK", pixels.shape[1::-1], ~pixels) if space == "CMYK" else Image.fromarray(pixels)
    with tempfile.TemporaryFile() as file:  # Pillow releases the GIL only when it writes to a real file.
        sampling = _PILLOW_SUBSAMPLING.get(subsampling, 0)
        image.save(file, "JPEG", quality=quality, subsampling=sampling, progressive=True, keep_rgb=space == "RGB")
        file.seek(0)
        return file.read()
