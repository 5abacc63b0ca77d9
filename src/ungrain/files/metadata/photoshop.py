"""Photoshop's image resources, the block in which JPEG and PNG keep IPTC data."""

import struct
from typing import NamedTuple

_IPTC = 1028
_THUMBNAILS = (1033, 1036)


class Resource(NamedTuple):
    signature: bytes
    code: int
    name: bytes  # With its length byte and padding.
    data: bytes


def parse(block: bytes) -> tuple[Resource, ...]:
    """The resources, less thumbnails."""
    resources = []
    start = 0
    while start + 12 <= len(block) and block[start : start + 4].isalnum():
        signature, code, name_length = struct.unpack_from(">4sHB", block, start)
        name_end = start + 8 + name_length // 2 * 2
        length = int.from_bytes(block[name_end : name_end + 4])
        if code not in _THUMBNAILS:
            resources.append(Resource(signature, code, block[start + 6 : name_end], block[name_end + 4 :][:length]))
        start = name_end + 4 + length + length % 2
    return tuple(resources)


def iptc_of(resources: tuple[Resource, ...]) -> bytes:
    return next((resource.data for resource in resources if resource.code == _IPTC), b"")


def pack(resources: tuple[Resource, ...], iptc: bytes = b"") -> bytes:
    """The block, with `iptc` in place of any that the resources have."""
    if iptc and iptc != iptc_of(resources):
        resources = (*(each for each in resources if each.code != _IPTC), Resource(b"8BIM", _IPTC, b"\0\0", iptc))
    return b"".join(
        signature + code.to_bytes(2) + name + len(data).to_bytes(4) + data + bytes(len(data) % 2)
        for signature, code, name, data in resources
    )
