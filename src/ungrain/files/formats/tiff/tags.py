"""Metadata from and to the tags of a TIFF page."""

from ungrain.files.metadata import exif, ifd, photoshop, resolution, xmp
from ungrain.files.metadata.ifd import Directory, Tag
from ungrain.files.picture import Metadata

WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 256, 257, 258, 259, 262
DESCRIPTION, STRIP_OFFSETS, SAMPLES, ROWS_PER_STRIP, STRIP_BYTES, PLANAR, PREDICTOR = 270, 273, 277, 278, 279, 284, 317
COLOUR_MAP, TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_BYTES = 320, 322, 323, 324, 325
EXTRA_SAMPLES, SAMPLE_FORMAT, XMP, PHOTOSHOP, ICC, LAYERS, CREDENTIALS = 338, 339, 700, 34377, 34675, 37724, 52545
YCBCR = frozenset({529, 530, 531, 532})
# How the pixels were stored: the writer states this anew. The bare numbers are the fill order, free space, the
# options of the fax, JPEG and LERC codecs, and the depth of a volume.
STORAGE = frozenset(
    {WIDTH, HEIGHT, BITS, COMPRESSION, STRIP_OFFSETS, SAMPLES, ROWS_PER_STRIP, STRIP_BYTES, PLANAR, PREDICTOR}
    | {TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_BYTES, SAMPLE_FORMAT, ifd.SUB_IFDS}
    | {266, 288, 289, 292, 293, 347, *range(512, 522), 50674, 32997, 32998}
)
BLOCKS = frozenset({XMP, ifd.IPTC, PHOTOSHOP, ICC})


def read(directory: Directory, order: str) -> Metadata:
    resources = photoshop.parse(ifd.data(directory, PHOTOSHOP))
    return Metadata(
        icc=ifd.data(directory, ICC),
        exif=exif.Exif(order, {code: tag for code, tag in directory.items() if code in exif.SHARED_TAGS}),
        xmp=xmp.clean(ifd.data(directory, XMP)),
        iptc=ifd.data(directory, ifd.IPTC) or photoshop.iptc_of(resources),
        photoshop=resources,
        resolution=resolution.from_tags(directory),
    )


def write(metadata: Metadata, writer: ifd.Writer, notes: list[str]) -> Directory:
    """The tags for the metadata. This pins the maker note, so it comes before the pixels are written."""
    meaning = {PHOTOMETRIC, COLOUR_MAP, EXTRA_SAMPLES} | YCBCR | STORAGE
    directory = {code: tag for code, tag in metadata.exif.place(writer, notes).items() if code not in meaning}
    blocks = {
        XMP: Tag(ifd.BYTE, metadata.xmp),
        ifd.IPTC: Tag(ifd.UNDEFINED, metadata.iptc),
        PHOTOSHOP: Tag(ifd.BYTE, photoshop.pack(metadata.photoshop)),
        ICC: Tag(ifd.UNDEFINED, metadata.icc),
    }
    directory |= resolution.missing_tags(metadata.resolution, directory)
    return directory | {code: tag for code, tag in blocks.items() if tag.data}
