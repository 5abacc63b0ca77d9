"""Resolution in TIFF and EXIF tags."""

from fractions import Fraction

from ungrain.files.metadata import ifd
from ungrain.files.metadata.ifd import Directory, Tag
from ungrain.files.picture import Resolution

_X, _Y, _UNIT = 282, 283, 296
_NONE, _INCH, _CENTIMETRE = 1, 2, 3


def from_tags(directory: Directory) -> Resolution | None:
    ratios = [directory[code].numbers for code in (_X, _Y) if code in directory]
    if len(ratios) < 2 or not all(len(ratio) == 2 and all(ratio) for ratio in ratios):
        return None
    unit = ifd.number(directory, _UNIT, _INCH)
    x, y = (top / bottom * (2.54 if unit == _CENTIMETRE else 1) for top, bottom in ratios)
    return Resolution(x, y, unit != _NONE)


def missing_tags(resolution: Resolution | None, directory: Directory) -> Directory:
    """The tags that `directory` needs in order to state the resolution."""
    if resolution is None or resolution == from_tags(directory):
        return {}
    x, y = (_rational(value) for value in (resolution.x, resolution.y))
    return {_X: x, _Y: y, _UNIT: Tag.of(ifd.SHORT, _INCH if resolution.per_inch else _NONE)}


def _rational(value: float) -> Tag:
    ratio = Fraction(min(value, 2**31)).limit_denominator(max(1, min(10_000, int(2**31 / value))))
    return Tag.of(ifd.RATIONAL, ratio.numerator, ratio.denominator)
