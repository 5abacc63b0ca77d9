"""What a microscopy file's description says of its planes, which need not simply be its pages."""

import html
import json
import math
import re
from dataclasses import replace
from pathlib import Path

from ungrain.errors import FileError
from ungrain.files.formats.tiff import tags
from ungrain.files.metadata import ifd
from ungrain.files.metadata.exif import Exif
from ungrain.files.metadata.ifd import Directory, Tag
from ungrain.files.picture import Frame, Picture

# Each is known by a private tag that holds offsets to data outside the pages.
_VENDORS = {34412: "Zeiss LSM", 65420: "Hamamatsu NDPI"}
_MICRO_MANAGER = 51123
_STK_PLANES = 33629  # MetaMorph has one value here for each plane.
_ASCII = 2
_FILE_NAME = re.compile(r"""(<(?:\w+:)?UUID\s+FileName=["'])([^>]*)(["']\s*>\s*)([^<\s]*)""")


def check(first: Directory, path: Path) -> list[str]:
    """Refuse a stack that would not come out whole, and return notes on one that does."""
    for code, vendor in _VENDORS.items():
        if code in first:
            raise FileError(f"{vendor} files are not supported")
    text = ifd.data(first, tags.DESCRIPTION).decode(errors="replace")
    if len(ifd.data(first, _STK_PLANES)) > 8:
        raise FileError("MetaMorph STK stacks are not supported")
    _check_ome(text, path)
    notes = []
    if _MICRO_MANAGER in first:
        notes.append("Not kept: Micro-Manager's index and display settings, which lie outside the pages.")
    return notes


def planes(first: Directory, plane_size: int) -> int:
    """How many planes ImageJ's or tifffile's description says that there are, if it may be more than the pages."""
    text = ifd.data(first, tags.DESCRIPTION).decode(errors="replace").rstrip("\0")
    if text.startswith("ImageJ=") and (images := re.search(r"^images=(\d+)", text, re.MULTILINE)):
        return int(images[1])
    if text.startswith("{") and '"truncated": true' in text:
        return math.prod(json.loads(text)["shape"]) // plane_size
    return 1


def _check_ome(text: str, path: Path) -> None:
    if missing := [name for name in _siblings(text, path) if not (path.parent / name).is_file()]:
        raise FileError(f"its OME-TIFF set lacks {len(missing)} sibling files, such as {missing[0]}")


def _siblings(text: str, path: Path) -> list[str]:
    """The other files that OME-XML takes planes or metadata from."""
    if (root := re.search(r"<(?:\w+:)?OME\s[^>]*>", text)) is None:
        return []
    names = {name for _, name, _, uuid in _FILE_NAME.findall(text) if not uuid or uuid not in root[0]}
    names |= set(re.findall(r'<(?:\w+:)?BinaryOnly\s[^>]*MetadataFile="([^"]*)"', text))
    return sorted({html.unescape(name) for name in names} - {path.name})


def renamed(picture: Picture, source: Path, target: Path) -> Picture:
    """The picture, fit to be written as `target`. OME-XML names its files, and must not lead a reader to noisy ones."""
    first, *others = picture.frames
    text = _description(first)
    if picture.format != "TIFF" or target.name == source.name:
        return picture
    if _siblings(text, source):
        raise FileError("the files of an OME-TIFF set name each other, so they must keep their names: give -o FOLDER")
    if not any((target.parent / html.unescape(name)).exists() for _, name, *_ in _FILE_NAME.findall(text)):
        return picture  # A reader that misses the named file takes this one.
    text = _FILE_NAME.sub(lambda found: found[1] + html.escape(target.name) + found[3] + found[4], text)
    metadata = replace(first.metadata, exif=_described(first.metadata.exif, text))
    notes = (*picture.notes, "The OME-XML now names this file, not the noisy one beside it.")
    return replace(picture, frames=[replace(first, metadata=metadata), *others], notes=notes)


def with_axes_of(picture: Picture, exif: Exif) -> Exif:
    """`exif` with what gives a stack its axes, for another of the same shape that holds float32."""
    text = _description(picture.frames[0]) if picture.format == "TIFF" else ""
    if text.startswith("ImageJ="):
        return _described(exif, re.sub(r"(?m)^(min|max|cf|c\d)=.*\n", "", text))
    if text.startswith('{"shape"'):
        return _described(exif, text.replace('"truncated": true', '"truncated": false'))
    if "openmicroscopy.org" in text and len(set(re.findall(r'FileName="([^"]*)"', text))) <= 1:
        text = re.sub(r'<((?:\w+:)?UUID)\b.*?</\1>| SignificantBits="\d+"', "", text, flags=re.DOTALL)
        return _described(exif, re.sub(r'(<(?:\w+:)?Pixels\s[^>]*?\bType=")\w+', r"\1float", text))
    return exif


def _description(frame: Frame) -> str:
    return ifd.data(frame.metadata.exif.directory, tags.DESCRIPTION).decode(errors="surrogateescape").rstrip("\0")


def _described(exif: Exif, text: str) -> Exif:
    return exif.with_tags({tags.DESCRIPTION: Tag(_ASCII, text.encode(errors="surrogateescape") + b"\0")})
