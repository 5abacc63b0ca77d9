"""Picture files: `read`, `transform` and `write` change the noise and nothing else.

Every function may be called from several threads at once. Codecs are imported when first used.
"""

from ungrain.files.deferred import defer
from ungrain.files.display import Display
from ungrain.files.formats import SUFFIXES, WRITABLE
from ungrain.files.formats.tiff.stacks import renamed, with_axes_of
from ungrain.files.limits import MAX_PIXELS, MAX_TOTAL_PIXELS
from ungrain.files.orientation import turned
from ungrain.files.picture import Frame, Metadata, Picture
from ungrain.files.reading import is_denoised, opened, output_suffix, pixel_count, read, read_record, sizes
from ungrain.files.transforming import noise_map, span, transform
from ungrain.files.writing import write

__all__ = [
    "MAX_PIXELS",
    "MAX_TOTAL_PIXELS",
    "SUFFIXES",
    "WRITABLE",
    "Display",
    "Frame",
    "Metadata",
    "Picture",
    "defer",
    "is_denoised",
    "noise_map",
    "opened",
    "output_suffix",
    "pixel_count",
    "read",
    "read_record",
    "renamed",
    "sizes",
    "span",
    "transform",
    "turned",
    "with_axes_of",
    "write",
]
