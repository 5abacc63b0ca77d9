"""Develops camera RAW through the `raw` extra: 16-bit sRGB, the camera's white balance, and no noise reduction."""

import io
from dataclasses import replace
from typing import Any, BinaryIO

from ungrain.errors import FileError, missing_extra
from ungrain.files.formats.jpeg import blocks as jpeg_blocks
from ungrain.files.formats.jpeg import segments as jpeg
from ungrain.files.formats.tiff import reader as tiff
from ungrain.files.formats.tiff import tags
from ungrain.files.limits import check_sizes, size_of
from ungrain.files.metadata import ifd, xmp
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import Frame, Metadata, Picture, lost

SUFFIXES = (
    *(".dng", ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
)
_DNG_VERSION = 50706
_RAW_PHOTOMETRIC = (32803, 34892)  # A colour filter array, and linear raw.
_RAW_COMPRESSION = (32767, 32769, 32770, 32772, 34713, 65000, 65535)  # The makers' own.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # By LibRaw's `flip`.
_CAMERA_RAW = b"http://ns.adobe.com/camera-raw-settings/1.0/"


def is_raw_tiff(stream: BinaryIO) -> bool:
    """Whether a TIFF holds sensor data. Its first page is often only a preview, so a few are looked at."""
    try:
        for _, (_, directory, _) in zip(range(8), tiff.walk(ifd.Reader(stream)), strict=False):
            if (
                _DNG_VERSION in directory
                or ifd.number(directory, tags.PHOTOMETRIC) in _RAW_PHOTOMETRIC
                or ifd.number(directory, tags.COMPRESSION) in _RAW_COMPRESSION
            ):
                return True
    except FileError:  # The TIFF reader will give the cause.
        pass
    return False


def read(stream: BinaryIO) -> Picture:
    try:
        import rawpy
    except ImportError:
        raise FileError(missing_extra("reading camera RAW", "raw")) from None
    import imagecodecs

    notes = [
        "Developed to 16-bit sRGB with the camera's white balance.",
        lost("the sensor data and the settings for developing it, such as lens corrections"),
    ]
    metadata = _tiff_metadata(stream) or _cr3_metadata(stream, notes)
    stream.seek(0)
    with rawpy.RawPy() as raw:
        raw.open_buffer(stream)
        sizes = raw.sizes
        check_sizes([(sizes.raw_width, sizes.raw_height)])
        pixels = raw.postprocess(
            output_bps=16,
            output_color=rawpy.ColorSpace.sRGB,
            gamma=(2.4, 12.92),
            use_camera_wb=True,
            no_auto_bright=True,
            user_flip=0,
            fbdd_noise_reduction=rawpy.FBDDNoiseReductionMode.Off,
            median_filter_passes=0,
            noise_thr=None,
        )
        if metadata is None or ifd.EXIF_IFD not in metadata.exif.directory:
            metadata = _preview_metadata(raw) or metadata or Metadata()
    if not metadata.exif.directory:
        notes.append(lost("the EXIF, which could not be found"))
    orientation = _ORIENTATIONS[sizes.flip & 7]
    grey = pixels.shape[2] == 1
    metadata = replace(
        metadata,
        icc=b"" if grey else imagecodecs.cms_profile("srgb"),
        exif=metadata.exif.with_orientation(orientation),
        # An editor would apply its settings for the sensor data a second time.
        xmp=xmp.with_orientation(xmp.without(metadata.xmp, _CAMERA_RAW), orientation),
    )
    frame = Frame.of(pixels[..., 0] if grey else pixels, white=65535, metadata=metadata)
    return Picture("RAW", [frame], output="TIFF", notes=tuple(notes))


def _tiff_metadata(stream: BinaryIO) -> Metadata | None:
    """Most RAW formats are TIFF, some with another number in the header."""
    stream.seek(0)
    head = stream.read(14)
    if head[:2] not in (b"II", b"MM") or head.endswith(b"HEAPCCDR"):
        return None
    reader = ifd.Reader(stream)
    first = reader.directory(reader.first)
    if _DNG_VERSION in first:  # The makers' own formats do not all state true lengths.
        for _, directory, _ in tiff.walk(reader):
            check_sizes([(ifd.number(directory, tags.WIDTH), ifd.number(directory, tags.HEIGHT))])
            tiff.check_extent(directory, size_of(stream))
    return tags.read(first, reader.order)


def _cr3_metadata(stream: BinaryIO, notes: list[str]) -> Metadata | None:
    """CR3 keeps each EXIF directory as a small TIFF, in boxes near the start."""
    stream.seek(0)
    head = stream.read(1 << 20)
    if head[4:12] != b"ftypcrx ":
        return None
    starts = {name: head.find(name) for name in (b"CMT1", b"CMT2", b"CMT4")}
    found = {
        name: Exif.parse(head[start + 4 : start - 4 + int.from_bytes(head[start - 4 : start])])
        for name, start in starts.items()
        if start > 0
    }
    main = found.get(b"CMT1", Exif())
    children = {ifd.EXIF_IFD: found.get(b"CMT2"), ifd.GPS_IFD: found.get(b"CMT4")}
    pointers = {code: ifd.Tag(ifd.LONG, child=child.directory) for code, child in children.items() if child}
    notes.append(lost("the maker note"))
    return tags.read(main.directory | pointers, main.order)


def _preview_metadata(raw: Any) -> Metadata | None:
    """RAF and some others keep their EXIF in the embedded JPEG."""
    import rawpy

    try:
        preview = raw.extract_thumb()
    except rawpy.LibRawError:
        return None
    if preview.format != rawpy.ThumbFormat.JPEG:
        return None
    return jpeg_blocks.read(jpeg.read_header(io.BytesIO(preview.data)))
