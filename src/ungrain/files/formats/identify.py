"""Tells a file's format from its content."""

import re
from typing import BinaryIO

from ungrain.errors import FileError
from ungrain.files.formats import READERS, raw

# The first match wins: RAW files borrow the containers of TIFF and HEIF.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WebP": rb"RIFF....WEBP",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "RAW": rb"II\*\0....(CR\x02|IIII)|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|....ftypcrx |II....HEAPCCDR|\0MRM",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|(mif1|msf1)(....){1,8}?avi[fs])",
    "HEIC": rb"....ftyp(he[iv][cxms]|mif[12]|msf1)",
    "FITS": rb"SIMPLE  =",
    "Gzip": rb"\x1f\x8b\x08",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "OpenEXR": rb"v/1\x01",
    "Photoshop": rb"8BPS",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
}


def identify(stream: BinaryIO) -> str:
    """A key of READERS."""
    head = stream.read(64)
    if not head:
        raise FileError("the file is empty")
    name = next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)
    if name is None:
        raise FileError("the content is not a picture in a known format")
    if name not in READERS:
        raise FileError(f"{name} files are not supported" + ": unpack it first" * (name == "Gzip"))
    return "RAW" if name == "TIFF" and raw.is_raw_tiff(stream) else name
