"""Picture files: `read`, `transform` and `write` change the noise and nothing else.

Every function may be called from several threads at once. Codecs are imported when first used.
"""

from ungrain.files.formats import SUFFIXES, WRITABLE
from ungrain.files.limits import MAX_PIXELS, MAX_TOTAL_PIXELS
from ungrain.files.picture import Frame, Metadata, Picture
from ungrain.files.reading import output_suffix, pixel_count, read, read_record, sizes
from ungrain.files.transforming import noise_map, transform
from ungrain.files.writing import write

__all__ = [
    "MAX_PIXELS",
    "MAX_TOTAL_PIXELS",
    "SUFFIXES",
    "WRITABLE",
    "Frame",
    "Metadata",
    "Picture",
    "noise_map",
    "output_suffix",
    "pixel_count",
    "read",
    "read_record",
    "sizes",
    "transform",
    "write",
]
