"""Writes a TIFF file in the input's byte order and layout, one strip or tile at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import BinaryIO

import numpy as np

from ungrain.files.deferred import in_turn
from ungrain.files.formats.tiff import tags
from ungrain.files.formats.tiff.reader import Page
from ungrain.files.metadata import ifd
from ungrain.files.metadata.ifd import Directory, Tag
from ungrain.files.picture import CHANNELS, Frame, Picture

_PHOTOMETRIC = {"grey": 1, "rgb": 2, "cmyk": 5}
_SAMPLE_FORMATS = {"b": 1, "u": 1, "i": 2, "f": 3}
_NONE, _DEFLATE = 1, 8
_STRIP_BYTES = 1 << 18
_CLASSIC_BYTES = 3_800_000_000  # Offsets of 32 bits, with room for tags and for data that does not compress.


def write(picture: Picture, stream: BinaryIO) -> list[str]:
    notes: list[str] = []
    frames = picture.frames
    pages: list[Page] = [frame.native or _new_page(frame) for frame in frames]
    large = sum(frame.pixels.nbytes for frame in frames) > _CLASSIC_BYTES
    writer = ifd.Writer(
        stream, frames[0].metadata.exif.order, big := bool(picture.native) or (large and not pages[-1].bare)
    )
    loaded = (replace(f, pixels=p) for f, p in zip(frames, in_turn(frame.pixels for frame in frames), strict=True))
    if pages[-1].bare:
        _put_run(loaded, pages[0], writer, notes)
        return notes
    directories = [tags.write(frame.metadata, writer, notes) for frame in frames]
    # All the pixels come before any directory, since ImageJ reads an uncompressed stack as one run of bytes.
    for frame, page, directory in zip(loaded, pages, directories, strict=True):
        directory |= page.tags | _put_pixels(frame, page, writer)
    families: list[list[Directory]] = []
    for page, directory in zip(pages, directories, strict=True):
        if not page.sub_image:
            families.append([])
        families[-1].append(directory)
    for parent, *children in families:
        if children:
            parent[ifd.SUB_IFDS] = Tag.of(ifd.IFD8 if big else ifd.IFD, *map(writer.put_directory, children))
        writer.append(parent)
    return notes


def _put_run(frames: Iterator[Frame], page: Page, writer: ifd.Writer, notes: list[str]) -> None:
    """A stack with one directory. That must lie within 4 GB, so it comes first, and the pixels after a gap."""
    first = next(frames)
    directory = tags.write(first.metadata, writer, notes) | page.tags
    writer.put_directory(directory)  # never linked: it only shows how much room one takes
    head = writer.fork(room=writer.put(b"") + first.pixels.nbytes // 1000 + 1024)
    head.append(directory | _put_pixels(first, page, writer))
    for frame in frames:
        writer.put(_encode(frame.samples, frame.bits, writer.order, predict=False, compress=False))


def _new_page(frame: Frame) -> Page:
    directory = {tags.PHOTOMETRIC: Tag.of(ifd.SHORT, _PHOTOMETRIC[frame.colour])}
    if frame.alpha is not None:
        directory[tags.EXTRA_SAMPLES] = Tag.of(ifd.SHORT, 1 if frame.premultiplied else 2)
    elif extra := frame.channels - CHANNELS[frame.colour]:
        directory[tags.EXTRA_SAMPLES] = Tag.of(ifd.SHORT, *[0] * extra)
    return Page(directory)


def _put_pixels(frame: Frame, page: Page, writer: ifd.Writer) -> Directory:
    """Write the strips or tiles, and return the tags that describe them."""
    samples = frame.samples
    height, width, channels = samples.shape
    planes = [samples[..., channel, None] for channel in range(channels)] if page.planar else [samples]
    rows, columns = page.tile or (min(height, max(1, _STRIP_BYTES // planes[0][0].nbytes)), width)
    predict = page.compressed and samples.dtype.kind in "iu" and frame.bits in (8, 16, 32)
    offsets, lengths = [], []
    for plane, top, left in product(planes, range(0, height, rows), range(0, width, columns)):
        piece = plane[top : top + rows, left : left + columns]
        if page.tile:
            piece = np.pad(piece, ((0, rows - piece.shape[0]), (0, columns - piece.shape[1]), (0, 0)))
        data = _encode(piece, frame.bits, writer.order, predict, page.compressed)
        offsets.append(writer.put(data))
        lengths.append(len(data))

    directory = {
        tags.WIDTH: Tag.of(ifd.LONG, width),
        tags.HEIGHT: Tag.of(ifd.LONG, height),
        tags.BITS: Tag.of(ifd.SHORT, *[frame.bits] * channels),
        tags.COMPRESSION: Tag.of(ifd.SHORT, _DEFLATE if page.compressed else _NONE),
        tags.SAMPLES: Tag.of(ifd.SHORT, channels),
        tags.PLANAR: Tag.of(ifd.SHORT, 2 if page.planar else 1),
        tags.SAMPLE_FORMAT: Tag.of(ifd.SHORT, *[_SAMPLE_FORMATS[samples.dtype.kind]] * channels),
        tags.TILE_OFFSETS if page.tile else tags.STRIP_OFFSETS: Tag.of(writer.offset_type, *offsets),
        tags.TILE_BYTES if page.tile else tags.STRIP_BYTES: Tag.of(writer.offset_type, *lengths),
        tags.TILE_HEIGHT if page.tile else tags.ROWS_PER_STRIP: Tag.of(ifd.LONG, rows),
    }
    if page.tile:
        directory[tags.TILE_WIDTH] = Tag.of(ifd.LONG, columns)
    if predict:
        directory[tags.PREDICTOR] = Tag.of(ifd.SHORT, 2)
    return directory


def _encode(piece: np.ndarray, bits: int, order: str, predict: bool, compress: bool) -> bytes:
    import imagecodecs

    if predict:
        piece = np.concatenate([piece[:, :1], np.diff(piece, axis=1)], axis=1)
    if bits < 8 * piece.itemsize:
        unsigned = np.ascontiguousarray(piece).view(f"u{piece.itemsize}")
        data = bytes(imagecodecs.packints_encode(unsigned, bits, runlen=piece[0].size))
    else:
        data = piece.astype(order + piece.dtype.str[1:], copy=False).tobytes()
    return bytes(imagecodecs.deflate_encode(data, 1)) if compress else data
