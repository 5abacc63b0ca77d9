"""A decoded file: its pixels, what they mean, and the metadata that travels beside them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ungrain.files import deferred
from ungrain.files.metadata import ifd
from ungrain.files.metadata.exif import ORIENTATION, Exif
from ungrain.files.metadata.photoshop import Resource

# "lab" stores a and b as signed numbers; "icclab" and "ycbcr" centre their chroma on half the range.
CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4, "lab": 3, "icclab": 3, "ycbcr": 3}


class Resolution(NamedTuple):
    x: float
    y: float
    per_inch: bool  # Otherwise only the ratio of x to y means anything.


@dataclass(frozen=True)
class Metadata:
    """What any format may carry. Orientation is a tag of `exif`."""

    icc: bytes = b""
    cicp: tuple[int, int] | None = None  # Primaries and transfer function, as numbered by ITU-T H.273.
    light_levels: dict[bytes, bytes] = field(default_factory=dict)  # HDR mastering data, as PNG chunks.
    implied_icc: bytes = b""  # Stands for colour tags other than a profile, in formats that lack them.
    exif: Exif = field(default_factory=Exif)
    xmp: bytes = b""
    xmp_extension: bytes = b""  # The overflow packet of a JPEG.
    iptc: bytes = b""
    photoshop: tuple[Resource, ...] = ()
    resolution: Resolution | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """One image of a file. `pixels` is HW or HWC: the colour channels, then any others.

    In a picture from `opened`, `pixels` may be a `Deferred` that stands for the array until `loaded` is called.
    """

    pixels: np.ndarray
    colour: str  # A key of CHANNELS.
    alpha: int | None = None  # The index of the alpha channel.
    premultiplied: bool = False
    negative: bool = False  # Larger values are darker: ink, or min-is-white.
    key: tuple[int, ...] | None = None  # The colour that stands for a transparent pixel.
    white: int | None = None  # The largest value, where the file fixes it.
    mosaic: bool = False  # The four pixels of each 2 x 2 cell lie under different colour filters.
    scale: tuple[float, float] | None = None  # Measurements are stored * scale[0] + scale[1], and `key` is a blank.
    series: int = 0  # Frames of one series and shape are the planes of a stack.
    metadata: Metadata = field(default_factory=Metadata)
    native: Any = None  # What the writer of the same format needs to restore the rest.

    @classmethod
    def of(cls, pixels: np.ndarray, **fields: Any) -> "Frame":
        """A grey or RGB frame, by its number of channels; two and four end in alpha."""
        channels = np.atleast_3d(pixels).shape[2]
        return cls(pixels, "grey" if channels < 3 else "rgb", None if channels % 2 else channels - 1, **fields)

    def loaded(self) -> "Frame":
        return replace(self, pixels=deferred.values(self.pixels))

    def measured(self) -> "Frame":
        """The frame in the units that its file states, with NaN for blanks."""
        if self.scale is None:
            return self
        (gain, zero), dtype = self.scale, np.result_type(self.pixels.dtype, np.float32)

        def convert() -> np.ndarray:
            stored = deferred.values(self.pixels)
            values = (stored * np.float64(gain) + zero).astype(dtype)
            return np.where(stored == self.key, np.nan, values) if self.key else values

        return replace(self, pixels=deferred.defer(self.pixels.shape, dtype, convert), scale=None, key=None)

    @property
    def unit(self) -> float:
        """What a step of the stored values is worth."""
        return abs(self.scale[0]) if self.scale else 1

    @property
    def data_channels(self) -> list[int]:
        """The further channels that hold measurements. A lone one after colour is a mask that is not labelled so."""
        extra = range(CHANNELS[self.colour], self.channels)
        return [] if len(extra) == 1 and self.colour != "grey" else [c for c in extra if c != self.alpha]

    @property
    def channels(self) -> int:
        return self.pixels.shape[2] if len(self.pixels.shape) > 2 else 1

    @property
    def samples(self) -> np.ndarray:
        """The pixels as HWC, even for one channel."""
        return np.atleast_3d(self.pixels)

    @property
    def full_scale(self) -> float:
        """The value that a viewer shows as white or opaque."""
        return self.white or (np.iinfo(self.pixels.dtype).max if self.pixels.dtype.kind in "iu" else 1)

    @property
    def orientation(self) -> int:
        """As EXIF numbers it."""
        stated = ifd.number(self.metadata.exif.directory, ORIENTATION)
        return stated if stated in range(1, 9) else 1

    @property
    def bits(self) -> int:
        return self.white.bit_length() if self.white else 8 * self.pixels.itemsize


@dataclass(frozen=True, eq=False)
class Picture:
    format: str
    frames: list[Frame]
    output: str = ""  # The format that stands in where `format` cannot be written with everything kept.
    animated: bool = False  # Later frames are patches drawn over the first.
    gain_map: Frame | None = None  # Apple's, where it has to be decoded to be kept. It is not denoised.
    native: Any = None
    native_only: tuple[str, ...] = ()  # Names of things that no other format can hold.
    notes: tuple[str, ...] = ()  # For the user, whatever the output's format.


def white_of(bits: int) -> int | None:
    """The white level that a depth fixes. A depth that fills its container fixes none: 12-bit data is often so held."""
    return None if bits in (8, 16, 32, 64) else 2**bits - 1


def lost(thing: str) -> str:
    """The note for something that the output does not have."""
    return f"Not kept: {thing}."
