"""The formats, by name. Each module imports its codec only when it is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from ungrain.files.formats import raw, webp
from ungrain.files.formats.fits import reader as fits_reader
from ungrain.files.formats.fits import writer as fits_writer
from ungrain.files.formats.heif import avif, heic
from ungrain.files.formats.jpeg import reader as jpeg_reader
from ungrain.files.formats.jpeg import writer as jpeg_writer
from ungrain.files.formats.jxl import reader as jxl_reader
from ungrain.files.formats.png import reader as png_reader
from ungrain.files.formats.png import writer as png_writer
from ungrain.files.formats.tiff import reader as tiff_reader
from ungrain.files.formats.tiff import writer as tiff_writer
from ungrain.files.picture import Picture


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]  # The usual one first.
    read: Callable[[BinaryIO], Picture]
    output: Callable[[BinaryIO], str]  # The format of the default output, from the header.
    sizes: Callable[[BinaryIO], list[tuple[int, int]]] | None = None  # Widths and heights, from the header.


@dataclass(frozen=True)
class Capacity:
    """What a format can take from another."""

    colours: tuple[str, ...]
    bits: int | None  # None for any dtype.
    side: int = 2**31 - 1
    alpha: bool = True
    ink: bool = False  # CMYK is stored as amounts of ink, not inverted.
    pages: bool = False
    hdr: bool = False
    iptc: bool = True
    gain_map: bool = False


@dataclass(frozen=True)
class Writer:
    write: Callable[[Picture, BinaryIO], list[str]]
    read_xmp: Callable[[BinaryIO], bytes]
    capacity: Capacity | None  # None if it takes no other format's pictures.
    streams: bool = False  # It loads deferred pixels itself.


READERS = {
    "JPEG": Reader((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), jpeg_reader.read, jpeg_reader.output, jpeg_reader.sizes),
    "PNG": Reader((".png", ".apng"), png_reader.read, lambda _: "PNG", png_reader.sizes),
    "TIFF": Reader((".tif", ".tiff", ".btf", ".tf8"), tiff_reader.read, lambda _: "TIFF", tiff_reader.sizes),
    "WebP": Reader((".webp",), webp.read, lambda _: "WebP", webp.sizes),
    "AVIF": Reader((".avif",), avif.read, lambda _: "PNG"),
    "HEIC": Reader((".heic", ".heif", ".hif"), heic.read, heic.output),
    "JPEG XL": Reader((".jxl",), jxl_reader.read, jxl_reader.output),
    "FITS": Reader((".fits", ".fit", ".fts", ".fz"), fits_reader.read, lambda _: "FITS"),
    "RAW": Reader(raw.SUFFIXES, raw.read, lambda _: "TIFF"),
}
WRITERS = {
    "JPEG": Writer(
        jpeg_writer.write, jpeg_reader.read_xmp, Capacity(("grey", "rgb", "cmyk"), 8, 65500, alpha=False, gain_map=True)
    ),
    "PNG": Writer(png_writer.write, png_reader.read_xmp, Capacity(("grey", "rgb"), 16, hdr=True)),
    "TIFF": Writer(
        tiff_writer.write, tiff_reader.read_xmp, Capacity(("grey", "rgb", "cmyk"), None, ink=True, pages=True), True
    ),
    "WebP": Writer(webp.write, webp.read_xmp, Capacity(("rgb",), 8, 16383, iptc=False)),
    "FITS": Writer(fits_writer.write, fits_reader.read_xmp, None, True),
}

WRITABLE = {suffix: name for name in WRITERS for suffix in READERS[name].suffixes}
SUFFIXES = frozenset(suffix for reader in READERS.values() for suffix in reader.suffixes)
