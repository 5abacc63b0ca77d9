"""Reads HEIC at its full depth, through the `heic` extra. The codec crops the pixels and turns them upright."""

from typing import Any, BinaryIO

import numpy as np

from ungrain.errors import FileError, missing_extra
from ungrain.files.formats.heif import blocks, items
from ungrain.files.limits import check_sizes
from ungrain.files.picture import Frame, Metadata, Picture, white_of


def _images(data: bytes) -> list[Any]:
    """The top-level images, primary first and not yet decoded."""
    try:
        import pillow_heif
    except ImportError:
        raise FileError(missing_extra("reading HEIC", "heic")) from None
    file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return sorted(file, key=lambda image: not image.info["primary"])


def _output(images: list[Any]) -> str:
    return "TIFF" if len(images) > 1 or images[0].premultiplied_alpha else "PNG"


def output(stream: BinaryIO) -> str:
    return _output(_images(stream.read()))


def read(stream: BinaryIO) -> Picture:
    data = stream.read()
    found, primary = items.parse(data)
    check_sizes([found[primary].size])
    images = _images(data)
    check_sizes(image.size for image in images)
    numbers = [image._c_image.item_id for image in images]
    frames = []
    for number, image in zip(numbers, images, strict=True):
        pixels = _pixels(image)
        frames.append(
            Frame.of(
                pixels,
                premultiplied=image.premultiplied_alpha,
                white=white_of(image.info["bit_depth"]),
                metadata=blocks.read(found, number, 1, grey=np.atleast_3d(pixels).shape[2] < 3),
            )
        )
    gain_map = _gain_map(images[0], found, primary)
    notes = blocks.left_behind(found, numbers, gain_map is not None)
    return Picture("HEIC", frames, output=_output(images), gain_map=gain_map, notes=notes)


def _gain_map(image: Any, found: dict[int, items.Item], primary: int) -> Frame | None:
    """Apple's 8-bit gain map, if it is turned as the picture is. Its XMP is what makes a viewer apply it."""
    for number in image.info.get("aux", {}).get(blocks.APPLE_GAIN_MAP.decode(), []):
        packet = blocks.read(found, number, 1, grey=True).xmp
        if packet and all(found[number].find(name) == found[primary].find(name) for name in (b"irot", b"imir")):
            try:
                return Frame.of(_pixels(image.get_aux_image(number)), metadata=Metadata(xmp=packet))
            except NotImplementedError:  # pillow-heif reads only 8-bit auxiliary images.
                break
    return None


def _pixels(image: Any) -> np.ndarray:
    return np.asarray(image)[:, : image.size[0]]
