"""Colour tags: what an ICC profile says of its tone curve, and profiles that stand for other kinds of tag."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

PQ, HLG = 16, 18
HDR_TRANSFERS = (PQ, HLG)
# White, red, green and blue as x and y, by their number in ITU-T H.273. Number 2 is "unspecified".
SRGB_PRIMARIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PRIMARIES = {
    **dict.fromkeys((1, 2), SRGB_PRIMARIES),
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    **dict.fromkeys((6, 7), (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)),
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
Curve = Callable[[np.ndarray], np.ndarray]


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    """The sRGB curve, mirrored below zero."""
    size = np.abs(values)
    return np.where(size > 0.04045, np.copysign(((size + 0.055) / 1.055) ** 2.4, values), values / 12.92)


def srgb_from_linear(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return np.where(size > 0.0031308, np.copysign(1.055 * size ** (1 / 2.4) - 0.055, values), values * 12.92)


def _pq_to_linear(values: np.ndarray) -> np.ndarray:
    """SMPTE ST 2084, with 1 at the reference white of 203 cd/m2."""
    power = values ** (1 / 78.84375)
    return (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610) * 10000 / 203


def _hlg_to_linear(values: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, with 1 at the reference white of 75% signal."""
    return np.where(values < 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12) / 0.265


# Viewers show still pictures that have the video curves (1, 6, 14 and 15) as sRGB.
_CURVES: dict[int, Curve] = {
    **dict.fromkeys((1, 2, 6, 13, 14, 15), srgb_to_linear),
    4: lambda values: values**2.2,
    5: lambda values: values**2.8,
    8: lambda values: values,
    PQ: _pq_to_linear,
    HLG: _hlg_to_linear,
}


def is_srgb(cicp: tuple[int, int]) -> bool:
    return _PRIMARIES.get(cicp[0]) == SRGB_PRIMARIES and _CURVES.get(cicp[1]) is srgb_to_linear


def profile(primaries: Sequence[float], curve: Curve, grey: bool) -> bytes:
    """An ICC profile, or nothing if the numbers describe no colour space. Light above 1 is clipped."""
    import imagecodecs

    table = np.rint(np.clip(curve(np.linspace(0, 1, 1024)), 0, 1) * 65535).astype(np.uint16)
    white, *rgb = ((*primaries[start : start + 2], 1.0) for start in range(0, 8, 2))
    try:
        return imagecodecs.cms_profile(
            "gray" if grey else "rgb",
            whitepoint=white,
            primaries=None if grey else [value for point in rgb for value in point],
            transferfunction=table,
        )
    except imagecodecs.CmsError:
        return b""


def cicp_profile(cicp: tuple[int, int] | None, grey: bool) -> bytes:
    """The profile that stands for these tags, or nothing if they are absent, plain sRGB or unknown."""
    if cicp is None or is_srgb(cicp) or cicp[0] not in _PRIMARIES or cicp[1] not in _CURVES:
        return b""
    return profile(_PRIMARIES[cicp[0]], _CURVES[cicp[1]], grey)


def _tag(icc: bytes, signature: bytes) -> bytes:
    table = icc[132 : 132 + 12 * int.from_bytes(icc[128:132])]
    for name, start, length in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12]):
        if name == signature:
            return icc[start : start + length]
    return b""


def hdr_cicp(icc: bytes) -> tuple[int, int] | None:
    """The tags that a profile carries to say that it only approximates PQ or HLG."""
    tag = _tag(icc, b"cicp")
    return (tag[8], tag[9]) if len(tag) >= 12 and tag[9] in HDR_TRANSFERS else None


def is_linear(icc: bytes) -> bool:
    """Whether an RGB profile says that values are in proportion to light."""
    curve = _tag(icc, b"gTRC")
    count = int.from_bytes(curve[8:12])
    if curve.startswith(b"para"):
        return abs(int.from_bytes(curve[12:16]) / 65536 - 1) < 0.05
    if not curve.startswith(b"curv"):
        return False
    if count < 2:  # No entry is the identity, and one is a gamma.
        return count == 0 or abs(int.from_bytes(curve[12:14]) / 256 - 1) < 0.05
    return all(
        abs(int.from_bytes(curve[12 + 2 * index : 14 + 2 * index]) / 65535 - index / (count - 1)) < 0.02
        for index in (count // 4, count // 2)
    )


def to_srgb(values: np.ndarray, icc: bytes) -> np.ndarray:
    """Convert HWC grey, RGB or ink in 0..1 through its profile."""
    import imagecodecs

    samples = np.rint(np.clip(np.nan_to_num(values), 0, 1) * 65535).astype(np.uint16)
    source, samples = (
        ("gray", samples[..., 0]) if values.shape[2] == 1 else ("rgb" if values.shape[2] == 3 else "cmyk", samples)
    )
    srgb = imagecodecs.cms_profile("srgb")
    return imagecodecs.cms_transform(samples, icc, srgb, colorspace=source, outcolorspace="rgb") / np.float32(65535)
