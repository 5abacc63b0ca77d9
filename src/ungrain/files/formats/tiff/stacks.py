"""Finds the microscopy files whose planes are not simply their pages, before any plane can be lost."""

import html
import json
import math
import re
from pathlib import Path

from ungrain.errors import FileError
from ungrain.files.formats.tiff import tags
from ungrain.files.metadata import ifd
from ungrain.files.metadata.ifd import Directory

# Each is known by a private tag that holds offsets to data outside the pages.
_VENDORS = {34412: "Zeiss LSM", 65420: "Hamamatsu NDPI"}
_MICRO_MANAGER = 51123
_STK_PLANES = 33629  # MetaMorph has one value here for each plane.


def check(first: Directory, path: Path) -> list[str]:
    """Refuse a stack that would not come out whole, and return notes on one that does."""
    for code, vendor in _VENDORS.items():
        if code in first:
            raise FileError(f"{vendor} files are not supported")
    text = ifd.data(first, tags.DESCRIPTION).decode(errors="replace")
    if len(ifd.data(first, _STK_PLANES)) > 8:
        raise FileError("MetaMorph STK stacks are not supported")
    notes = _check_ome(text, path)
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


def _check_ome(text: str, path: Path) -> list[str]:
    root = re.search(r"<(?:\w+:)?OME\s[^>]*>", text)
    if root is None:
        return []
    references = re.findall(r"""<(?:\w+:)?UUID\s+FileName=["']([^>]*)["']\s*>\s*([^<\s]*)""", text)
    names = {name for name, uuid in references if not uuid or uuid not in root[0]}
    names |= set(re.findall(r'<(?:\w+:)?BinaryOnly\s[^>]*MetadataFile="([^"]*)"', text))
    siblings = sorted({html.unescape(name) for name in names} - {path.name})
    if missing := [name for name in siblings if not (path.parent / name).is_file()]:
        raise FileError(f"its OME-TIFF set lacks {len(missing)} sibling files, such as {missing[0]}")
    return ["The OME-XML names the other files of its set, so the outputs need the inputs' names."] if siblings else []
