"""Writes a FITS file as a copy of its source, with new planes."""

import io
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np

from ungrain.files.deferred import in_turn
from ungrain.files.formats.fits import header
from ungrain.files.formats.fits.reader import Source, Unit, flip_sign
from ungrain.files.limits import size_of
from ungrain.files.metadata import xmp
from ungrain.files.picture import Picture

_PIECE = 4096 * header.BLOCK
_LOSSLESS = ("RICE_1", "GZIP_1", "GZIP_2")


def write(picture: Picture, stream: BinaryIO) -> list[str]:
    source: Source = picture.native
    frames, notes = picture.frames, list[str]()
    planes = (flip_sign(p, f.native) for f, p in zip(frames, in_turn(frame.pixels for frame in frames), strict=True))
    for unit in source.units:
        cards = header.read(io.BytesIO(source.take(unit.start, unit.data_start - unit.start)))
        if unit.start == 0:
            cards = header.with_record(cards, xmp.record_of(frames[0].metadata.xmp) or {})
        elif not unit.planes:
            stream.writelines(_copy(source, unit.start, unit.end))
            continue

        if unit.compressed is not None:
            _compress(unit, islice(planes, unit.planes), header.has_checksum(cards), stream, notes)
        elif unit.planes:
            data = (p.astype(p.dtype.newbyteorder(">")).tobytes() for p in islice(planes, unit.planes))
            _put(cards, data, stream)
        else:
            _put(cards, _copy(source, unit.data_start, unit.end), stream)
    stream.writelines(_copy(source, source.units[-1].end, size_of(source.stream)))
    return notes


def _copy(source: Source, start: int, end: int) -> Iterator[bytes]:
    return (source.take(at, min(_PIECE, end - at)) for at in range(start, end, _PIECE))


def _put(cards: list[bytes], data: Iterable[bytes], stream: BinaryIO) -> None:
    start, total, rest = stream.tell(), 0, b""
    stream.write(header.pack(cards))
    for piece in data:
        stream.write(piece)
        if header.has_checksum(cards):
            words = rest + piece
            whole = len(words) // 4 * 4
            total, rest = header.word_sum(words[:whole], total), words[whole:]
    stream.write(bytes(-stream.tell() % header.BLOCK))
    stream.seek(start)
    stream.write(header.pack(header.with_checksums(cards, header.word_sum(rest.ljust(4, b"\0"), total))))
    stream.seek(0, io.SEEK_END)


def _compress(unit: Unit, planes: Iterable[np.ndarray], checksum: bool, stream: BinaryIO, notes: list[str]) -> None:
    from astropy.io import fits

    old, data = unit.compressed, np.stack(list(planes)).reshape(unit.compressed.shape)
    method = old.compression_type if old.compression_type in _LOSSLESS and data.dtype.kind != "f" else "GZIP_2"
    if method != old.compression_type:
        notes.append(f"Lossless {method} replaces the FITS file's {old.compression_type}.")
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        new = fits.CompImageHDU(data, old.header, compression_type=method, tile_shape=old.tile_shape, quantize_level=0)
        for name in ("BSCALE", "BZERO"):  # Astropy drops these, taking the data to be scaled already
            if name in old.header:
                new.header[name] = old.header[name], old.header.comments[name]
        fits.HDUList([fits.PrimaryHDU(), new]).writeto(buffer, output_verify="ignore", checksum=checksum)
    buffer.seek(header.BLOCK)
    cards = header.read(buffer)  # written again, since Astropy puts the time beside its checksums
    _put(cards, [buffer.getvalue()[header.BLOCK + len(header.pack(cards)) :]], stream)
