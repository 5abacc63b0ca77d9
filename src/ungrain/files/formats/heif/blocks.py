"""The metadata of a HEIF image."""

import struct

from ungrain.files.formats.boxes import exif_of
from ungrain.files.formats.heif.items import Item
from ungrain.files.metadata import colour, resolution, xmp
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import Metadata, Resolution, lost

APPLE_GAIN_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
_XMP = b"application/rdf+xml"
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")


def described(items: dict[int, Item], number: int) -> Item:
    """The image with the properties of its first tile added, since a grid may leave some to its tiles."""
    image = items[number]
    tiles = image.references.get(b"dimg", [])[:1]
    inherited = [each for tile in tiles for each in items[tile].properties if each[0] in (b"colr", b"av1C")]
    return Item(image.type, properties=image.properties + inherited)


def read(items: dict[int, Item], number: int, orientation: int, grey: bool) -> Metadata:
    """`orientation` is what remains to be applied to the pixels. In HEIF, EXIF's own tag does not count."""
    image = described(items, number)
    attached = [item for item in items.values() if number in item.references.get(b"cdsc", [number])]
    exif = Exif.parse(next((exif_of(item.data) for item in attached if item.type == b"Exif"), b""))
    packet = next((item.data for item in attached if item.content_type == _XMP), b"")
    icc = image.find(b"colr", (b"prof", b"rICC"))[4:]
    cicp = _cicp(image.find(b"colr", b"nclx"), overruled=bool(icc))
    aspect = image.find(b"pasp")
    width, height = struct.unpack(">II", aspect) if aspect else (1, 1)
    return Metadata(
        icc=icc,
        cicp=cicp,
        light_levels=_light_levels(image),
        implied_icc=colour.cicp_profile(cicp, grey),
        exif=exif.with_orientation(orientation),
        xmp=xmp.with_orientation(xmp.clean(packet), orientation),
        iptc=next((item.data for item in attached if item.type == b"iptc"), b""),
        resolution=resolution.from_tags(exif.directory) if width == height else Resolution(height, width, False),
    )


def _cicp(nclx: bytes, overruled: bool) -> tuple[int, int] | None:
    if not nclx:
        return None
    primaries, transfer = struct.unpack_from(">HH", nclx, 4)
    if (primaries, transfer) == (2, 2) or (overruled and transfer not in colour.HDR_TRANSFERS):
        return None
    return 1 if primaries == 2 else primaries, 13 if transfer == 2 else transfer  # Unspecified is taken as sRGB.


def _light_levels(image: Item) -> dict[bytes, bytes]:
    chunks = {}
    if display := image.find(b"mdcv"):  # Green, blue, red here; red, green, blue in PNG.
        chunks[b"mDCV"] = display[8:12] + display[:8] + display[12:]
    if content := image.find(b"clli"):  # In cd/m2 here; in ten-thousandths in PNG.
        chunks[b"cLLI"] = struct.pack(">II", *(10_000 * level for level in struct.unpack(">HH", content)))
    return chunks


def left_behind(items: dict[int, Item], read_images: list[int], gain_map: bool = False) -> tuple[str, ...]:
    """Notes on the items that were not read. `gain_map` says that one was, in one of its forms."""
    tiles = {tile for item in items.values() for tile in item.references.get(b"dimg", [])}
    things = []
    for number, item in items.items():
        purpose = item.find(b"auxC")[4:].partition(b"\0")[0]
        if item.type == b"tmap" or purpose == APPLE_GAIN_MAP:
            things += [] if gain_map else ["the HDR gain map"]
        elif purpose and purpose not in _ALPHA:
            things.append("auxiliary images, such as a depth map or matte")
        elif item.find(b"ispe") and not (purpose or number in tiles or number in read_images):
            things += [] if b"thmb" in item.references else ["the other images in the file"]
        elif item.type in (b"uri ", b"mime") and item.content_type != _XMP:
            things.append("the maker's own metadata items")
    return tuple(map(lost, things))
