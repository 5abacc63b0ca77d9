"""Reads each plane of each image in a FITS file as a frame. Values stay as they are stored, before BSCALE."""

import math
import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ungrain.errors import FileError, needing_extra
from ungrain.files.deferred import defer
from ungrain.files.formats.fits import header
from ungrain.files.limits import CUT_OFF, MAX_STACK_PIXELS, MAX_TOTAL_PIXELS, check_sizes, size_of
from ungrain.files.metadata import xmp
from ungrain.files.picture import Frame, Picture

_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
# Extensions that describe the picture: its errors, flags, weights, exposure and geometry.
_ANCILLARY = re.compile(
    r"(.*[_. -])?(ERR(ORS?)?|\w*DQ|I?VAR(IANCE)?|INVVAR|STAT|STD\w*|NOISE|UNCERT(AINTY)?|SIGMA|RMS|WHT|WEIGHT\w*|"
    r"\w*MASK|BPM|BADPIX|FLAGS?|QUALITY|SEG\w*|CON|CTX|SAMP|TIME|AREA|EXPOSURE|EXPMAP|COVERAGE|WAVE(LENGTH)?|PSF|"
    r"WCSDVARR|D2IMARR)([_. -].*|\d*)"
)


@dataclass(frozen=True)
class Unit:
    """One header and its data."""

    start: int
    data_start: int
    end: int
    planes: int  # how many frames come from it; 0 if it is only copied
    compressed: Any  # Astropy's view of a compressed image, or None


@dataclass(frozen=True)
class Source:
    stream: BinaryIO
    lock: threading.Lock
    units: list[Unit]

    def take(self, start: int, count: int) -> bytes:
        with self.lock:
            self.stream.seek(start)
            return self.stream.read(count)


def read_xmp(stream: BinaryIO) -> bytes:
    return xmp.with_record(b"", header.record_of(header.read(stream)))


def read(stream: BinaryIO) -> Picture:
    with needing_extra("Reading FITS", "fits"):
        from astropy.io import fits

    source, frames, notes = Source(stream, threading.Lock(), []), [], []
    with warnings.catch_warnings(action="ignore"):  # of cards that break the standard, which are copied all the same
        hdus = fits.open(stream, memmap=False, lazy_load_hdus=False, do_not_scale_image_data=True)
        for index, hdu in enumerate(hdus):
            place, compressed = hdu.fileinfo(), isinstance(hdu, fits.CompImageHDU)
            is_picture = hdu.is_image and not isinstance(hdu, fits.GroupsHDU) and len(hdu.shape) > 1 and all(hdu.shape)
            name = hdu.name.upper()
            if is_picture and index and name and (_ANCILLARY.fullmatch(name) or ("SCI" in hdus and "SCI" not in name)):
                is_picture = False
                notes.append(f"The {hdu.name} extension is copied as it is.")
            end = place["datLoc"] + place["datSpan"]
            if place["datLoc"] + (place["datSpan"] - header.BLOCK + 1 if compressed else hdu.size) > size_of(stream):
                raise FileError(CUT_OFF)
            if is_picture:
                check_sizes([hdu.shape[:-3:-1]])
                if math.prod(hdu.shape) > (MAX_TOTAL_PIXELS if compressed else MAX_STACK_PIXELS):
                    raise FileError(f"an image of shape {hdu.shape} is over the limit of pixels")
            found = list(_frames(hdu, source, place["datLoc"], compressed, index)) if is_picture else []
            source.units.append(Unit(place["hdrLoc"], place["datLoc"], end, len(found), hdu if compressed else None))
            frames += found
    if source.take(source.units[-1].end, 8) == b"XTENSION":  # Astropy passes over a header that is cut off
        raise FileError(CUT_OFF)
    if not frames:
        raise FileError("the FITS file holds no picture")
    kept = ("the FITS headers, with the row order and any WCS that they state",)
    return Picture("FITS", frames, native=source, native_only=kept, notes=tuple(dict.fromkeys(notes)))


def _frames(hdu: Any, source: Source, start: int, compressed: bool, series: int) -> Iterator[Frame]:
    cards, shape = hdu.header, hdu.shape[-2:]
    stored = np.dtype(_TYPES[cards["BITPIX"]])
    # FITS has no unsigned words: they are stored less half their range.
    unsigned = stored.kind == "i" and (cards.get("BZERO"), cards.get("BSCALE", 1)) == (
        2 ** (8 * stored.itemsize - 1),
        1,
    )
    dtype = np.dtype(f"u{stored.itemsize}") if unsigned else stored
    size = math.prod(shape) * stored.itemsize

    def plane(number: int) -> np.ndarray:
        if compressed:
            with source.lock:
                raw = hdu.section[(*np.unravel_index(number, hdu.shape[:-2]), slice(None), slice(None))]
        else:
            raw = np.frombuffer(source.take(start + number * size, size), stored.newbyteorder(">")).reshape(shape)
        return flip_sign(raw.astype(stored), dtype)

    blank = cards.get("BLANK") if stored.kind != "f" else None
    scale = (1, 0) if unsigned else (cards.get("BSCALE", 1), cards.get("BZERO", 0))
    for number in range(math.prod(hdu.shape[:-2])):
        yield Frame(
            defer(shape, dtype, partial(plane, number)),
            "grey",
            key=(blank + int(cards["BZERO"]) if unsigned else blank,) if isinstance(blank, int) else None,
            mosaic=len(hdu.shape) == 2 and bool(re.fullmatch("[RGB]{4}", str(cards.get("BAYERPAT", "")).strip())),
            scale=scale if scale != (1, 0) or isinstance(blank, int) else None,
            series=series,
            native=stored,
        )


def flip_sign(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Between unsigned words and their stored form, if `dtype` is the other one."""
    if values.dtype == dtype:
        return values
    return (values.view(f"i{dtype.itemsize}") ^ np.iinfo(f"i{dtype.itemsize}").min).view(dtype)
