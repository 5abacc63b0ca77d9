"""Reads every page of a TIFF file, and the reduced images under each."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ungrain.errors import FileError
from ungrain.files.deferred import defer
from ungrain.files.formats.tiff import stacks, tags
from ungrain.files.limits import CUT_OFF, MAX_TOTAL_PIXELS, check_sizes, size_of
from ungrain.files.metadata import exif, ifd, xmp
from ungrain.files.metadata.ifd import Directory, Tag
from ungrain.files.picture import CHANNELS, Frame, Picture, lost, white_of
from ungrain.pixels import bands

_RGB, _PALETTE, _YCBCR = 2, 3, 6
_COLOURS = {
    0: "grey",
    1: "grey",
    _RGB: "rgb",
    _PALETTE: "grey",
    4: "grey",
    5: "cmyk",
    6: "ycbcr",
    8: "lab",
    9: "icclab",
}
_JPEG = (6, 7, 33007, 34892)
_LOSSY = (*_JPEG, 33003, 33005, 34712, 50001, 50002, 52546)
_PREMULTIPLIED, _STRAIGHT = 1, 2
_STALE = {
    tags.LAYERS: "the Photoshop layers, which would hide the denoised picture",
    tags.CREDENTIALS: "the content credentials, which are signed over the old pixels",
}
# The page's kind and number, its range of values, and the tags that say what the samples mean.
_STRUCTURAL = {254, 255, 297, 280, 281, 340, 341, 332, tags.PHOTOMETRIC, tags.EXTRA_SAMPLES} | tags.YCBCR


@dataclass(frozen=True)
class Page:
    """What a frame keeps of its page."""

    tags: Directory
    compressed: bool = True
    planar: bool = False
    tile: tuple[int, int] | None = None  # Height and width.
    sub_image: bool = False  # It belongs to the last page before it.
    bare: bool = False  # It has no directory: its pixels just follow the last page's, as in ImageJ's largest stacks.


def read_xmp(stream: BinaryIO) -> bytes:
    reader = ifd.Reader(stream)
    return xmp.clean(ifd.data(reader.directory(reader.first), tags.XMP))


def check_extent(directory: Directory, size: int) -> None:
    """Refuse a page whose strips or tiles run past the end of the file."""
    for starts, lengths in ((tags.STRIP_OFFSETS, tags.STRIP_BYTES), (tags.TILE_OFFSETS, tags.TILE_BYTES)):
        if starts in directory and lengths in directory:
            ends = map(sum, zip(directory[starts].numbers, directory[lengths].numbers, strict=False))
            if max(ends, default=0) > size:
                raise FileError(CUT_OFF)


def walk(reader: ifd.Reader) -> Iterator[tuple[int, Directory, bool]]:
    """Each image's offset and tags, and whether it is a sub-image. A page's sub-images follow it."""
    seen = {0}
    pending = [(reader.first, False)]
    while pending:
        offset, sub_image = pending.pop()
        if offset not in seen:
            seen.add(offset)
            directory = reader.directory(offset)
            yield offset, directory, sub_image
            children = directory[ifd.SUB_IFDS].numbers if ifd.SUB_IFDS in directory else []
            pending += [(reader.following(offset), sub_image), *((child, True) for child in reversed(children))]


def _size(directory: Directory) -> tuple[int, int]:
    return ifd.number(directory, tags.WIDTH), ifd.number(directory, tags.HEIGHT)


def sizes(stream: BinaryIO) -> list[tuple[int, int]]:
    return [_size(directory) for _, directory, _ in walk(ifd.Reader(stream))]


def read(stream: BinaryIO) -> Picture:
    import tifffile

    reader = ifd.Reader(stream)
    images = list(walk(reader))
    if not images:
        raise FileError("the picture has no pixels")
    directories = [directory for _, directory, _ in images]
    check_sizes(map(_size, directories), streamed=True)
    if set(reader.damaged) & (tags.STORAGE | tags.BLOCKS | {tags.DESCRIPTION, tags.COLOUR_MAP}):
        raise FileError(CUT_OFF)
    for directory in directories:
        check_extent(directory, size_of(stream))
    notes = stacks.check(directories[0], Path(stream.name))
    notes += [lost(f"TIFF tag {code}, which is damaged") for code in reader.damaged]
    # In a microscope's file, a palette is only a way to display the measurements.
    description = ifd.data(directories[0], tags.DESCRIPTION)
    measured = description.startswith(b"ImageJ=") or b"openmicroscopy.org" in description

    stream.seek(0)
    file = tifffile.TiffFile(stream, is_ome=False, is_scanimage=False)  # It holds nothing but the caller's stream.
    pages, lock = [], threading.Lock()
    for index, (offset, _, _) in enumerate(images):
        file.filehandle.seek(offset)
        pages.append(tifffile.TiffPage(file, index))
    _check_samples(pages)
    frames = [
        _frame(page, directory, sub_image, measured, lock, notes)
        for page, (_, directory, sub_image) in zip(pages, images, strict=True)
    ]
    if (planes := stacks.planes(directories[0], frames[0].pixels.size)) > len(frames):
        frames += _bare_frames(frames, pages[0], planes, stream, lock)
    private = sorted(set(frames[0].native.tags) - _STRUCTURAL)
    names = (f"the TIFF tags {', '.join(map(str, private))}",) if private else ()
    return Picture("TIFF", frames, native=reader.big, native_only=names, notes=tuple(notes))


def _bare_frames(frames: list[Frame], page: Any, planes: int, stream: BinaryIO, lock: threading.Lock) -> list[Frame]:
    """The further planes of a stack that has a directory only for its first."""
    first, start = frames[0], page.dataoffsets[0]
    shape, dtype, size = first.pixels.shape, first.pixels.dtype, first.pixels.nbytes
    if len(frames) > 1 or start + planes * size > size_of(stream):
        raise FileError(CUT_OFF)
    if not page.is_final or page.nbytes != size or first.native.planar:
        raise FileError("a compressed stack with more planes than TIFF pages is not supported")
    check_sizes([shape[1::-1]] * planes, streamed=True)

    def plane(number: int) -> np.ndarray:
        with lock:
            stream.seek(start + number * size)
            data = stream.read(size)
        return np.frombuffer(data, dtype.newbyteorder(page.parent.byteorder)).astype(dtype).reshape(shape)

    bare = replace(first, native=replace(first.native, bare=True))
    return [replace(bare, pixels=defer(shape, dtype, partial(plane, number))) for number in range(1, planes)]


def _check_samples(pages: list[Any]) -> None:
    for page in pages:
        if page.dtype is None or page.dtype.kind not in "buif":
            raise FileError("TIFF samples of this type are not supported")
        if page.imagedepth > 1:
            raise FileError("volumes stored as one TIFF page are not supported")
        if page.photometric not in _COLOURS:
            raise FileError(f"the TIFF colour space {getattr(page.photometric, 'name', '')} is not supported")
        if page.is_tiled:
            check_sizes([(page.tilewidth, page.tilelength)])
        if len(page.dataoffsets) < np.prod(page.chunked):  # tifffile would fill the rest with zeros.
            raise FileError("the TIFF data is damaged (strips or tiles are missing)")
    # Four channels count as one pixel.
    if max(page.imagewidth * page.imagelength * -(-page.samplesperpixel // 4) for page in pages) > MAX_TOTAL_PIXELS:
        raise FileError(f"the channels together are over the limit of {MAX_TOTAL_PIXELS:,} pixels")


def _frame(
    page: Any, directory: Directory, sub_image: bool, measured: bool, lock: threading.Lock, notes: list[str]
) -> Frame:
    planar = page.planarconfig == 2 and page.samplesperpixel > 1
    shape = (page.imagelength, page.imagewidth, page.samplesperpixel)[: 2 + (page.samplesperpixel > 1)]

    def decode() -> np.ndarray:
        with lock:
            values = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 24)
        return (np.moveaxis(values[:, 0, :, :, 0], 0, 2) if planar else values[0, 0]).reshape(shape)

    pixels = defer(shape, page.dtype, decode)
    packed = pixels.dtype.kind in "bu" and isinstance(page.bitspersample, int)
    white = white_of(page.bitspersample) if packed else None

    notes += [lost(thing) for code, thing in _STALE.items() if code in directory]
    dropped = tags.STORAGE | tags.BLOCKS | exif.SHARED_TAGS | set(_STALE)
    photometric = int(page.photometric)
    if photometric == _YCBCR and page.compression in _JPEG and not planar:  # The codec gives RGB.
        photometric, dropped = _RGB, dropped | tags.YCBCR
    elif photometric == _PALETTE and not measured:
        pixels, white = _expand(decode(), directory[tags.COLOUR_MAP]), None
        photometric, dropped = _RGB, dropped | {tags.COLOUR_MAP, 280, 281}
        notes.append("The palette is expanded to RGB.")
    if page.compression in _LOSSY:
        notes.append(f"Lossless compression replaces the TIFF's {page.compression.name}.")

    colour = _COLOURS[photometric]
    channels = (*pixels.shape, 1)[2]
    if colour == "cmyk" and channels - len(page.extrasamples) != 4:
        raise FileError("TIFF inks other than CMYK are not supported")
    if colour in ("lab", "icclab") and channels < 3:  # Lightness alone.
        colour = "grey"
    if channels < CHANNELS[colour] or (colour in ("lab", "icclab", "ycbcr") and pixels.dtype.kind != "u"):
        raise FileError(f"{colour} TIFF with {channels} channels of {pixels.dtype} is not supported")
    extras = dict(enumerate(page.extrasamples, channels - len(page.extrasamples)))
    alphas = [index for index, kind in extras.items() if kind in (_PREMULTIPLIED, _STRAIGHT)]
    alpha = next((index for index in alphas if index >= CHANNELS[colour]), None)
    kept = {code: tag for code, tag in directory.items() if code not in dropped}
    return Frame(
        pixels,
        colour,
        alpha,
        premultiplied=alpha is not None and extras[alpha] == _PREMULTIPLIED,
        negative=colour == "cmyk" or (photometric == 0 and tags.PHOTOMETRIC in directory),
        white=white,
        metadata=tags.read(directory, page.parent.byteorder),
        native=Page(
            kept | ({tags.PHOTOMETRIC: Tag.of(ifd.SHORT, photometric)} if tags.PHOTOMETRIC in directory else {}),
            compressed=page.compression != 1,
            planar=planar,
            tile=(page.tilelength, page.tilewidth) if page.is_tiled else None,
            sub_image=sub_image,
        ),
    )


def _expand(indices: np.ndarray, colour_map: Tag) -> np.ndarray:
    """RGB from a palette: 8-bit where the palette's 16-bit entries hold no more than that."""
    if indices.ndim > 2:
        raise FileError("palette TIFF with extra channels is not supported")
    table = np.array(colour_map.numbers, np.uint16).reshape(3, -1).T
    if table.max() < 256:  # Some writers do not scale the entries.
        table = table.astype(np.uint8)
    elif not (table % 257).any() or not (table % 256).any():
        table = (table >> 8).astype(np.uint8)
    pixels = np.empty((*indices.shape, 3), table.dtype)
    for rows in bands(indices):
        pixels[rows] = table[indices[rows].astype(np.intp)]
    return pixels
