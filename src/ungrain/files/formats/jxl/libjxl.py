"""Calls the libjxl that imagecodecs ships.

imagecodecs' own function returns pixels without their colour profile, depth or orientation, and the profile is
entropy-coded inside the codestream, where only a decoder can get at it.
"""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_uint8, c_uint32, c_void_p
from functools import cache
from types import TracebackType
from typing import Any

import numpy as np

from ungrain.errors import FileError
from ungrain.files.limits import CUT_OFF

# Values of jxl/decode.h and jxl/types.h.
_SUCCESS, _NEED_INPUT, _NEED_BUFFER = 0, 2, 5
_BASIC_INFO, _COLOUR, _FULL_IMAGE = 0x40, 0x100, 0x1000
_ORIGINAL_PROFILE, _PIXEL_PROFILE = 0, 1
_DEPTH_FROM_CODESTREAM = 1
_TYPES = {"float32": 0, "uint8": 2, "uint16": 3, "float16": 5}


class Info(ctypes.Structure):
    """JxlBasicInfo."""

    _fields_ = (
        *((name, c_uint32) for name in ("have_container", "width", "height", "bits", "exponent_bits")),
        ("tone_mapping", c_float * 4),
        *((name, c_uint32) for name in ("uses_original_profile", "have_preview", "have_animation", "orientation")),
        *((name, c_uint32) for name in ("colours", "extras", "alpha_bits", "alpha_exponent_bits", "premultiplied")),
        ("rest", c_uint8 * 256),
    )


class _PixelFormat(ctypes.Structure):
    _fields_ = (("channels", c_uint32), ("type", c_int), ("endianness", c_int), ("align", c_size_t))


@cache
def _library() -> ctypes.CDLL:
    from imagecodecs import _jpegxl

    library = ctypes.CDLL(_jpegxl.__file__)
    if not hasattr(library, "JxlDecoderSetImageOutBitDepth"):
        raise FileError("JPEG XL cannot be read with this build of imagecodecs, which hides its colour profile")
    library.JxlDecoderCreate.restype = c_void_p
    return library


class Decoder:
    """Reads `info` on entry. `profiles` and then `pixels` go further into the file."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._handle = c_void_p(_library().JxlDecoderCreate(None))
        self.info = Info()

    def __enter__(self) -> "Decoder":
        try:
            self._call("SubscribeEvents", _BASIC_INFO | _COLOUR | _FULL_IMAGE)
            self._call("SetKeepOrientation", 1)
            self._call("SetInput", self._data, c_size_t(len(self._data)))
            self._call("ProcessInput", expect=_BASIC_INFO)
            self._call("GetBasicInfo", byref(self.info))
        except BaseException:
            _library().JxlDecoderDestroy(self._handle)
            raise
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        _library().JxlDecoderDestroy(self._handle)

    def profiles(self) -> tuple[bytes, bytes]:
        """The ICC profiles of the original picture and of the pixels to come.

        They differ for a lossy file with a profile of its own, which is decoded to linear sRGB.
        """
        self._call("ProcessInput", expect=_COLOUR)
        return self._icc(_ORIGINAL_PROFILE), self._icc(_PIXEL_PROFILE)

    def pixels(self, dtype: np.dtype, channels: int) -> np.ndarray:
        """HWC. Integers run up to the white of the file's own depth."""
        self._call("ProcessInput", expect=_NEED_BUFFER)
        pixels = np.empty((self.info.height, self.info.width, channels), dtype)
        layout = _PixelFormat(channels, _TYPES[dtype.name], 0, 0)
        self._call("SetImageOutBuffer", byref(layout), c_void_p(pixels.ctypes.data), c_size_t(pixels.nbytes))
        if dtype.kind == "u":
            self._call("SetImageOutBitDepth", (c_uint32 * 3)(_DEPTH_FROM_CODESTREAM))
        self._call("ProcessInput", expect=_FULL_IMAGE)
        return pixels

    def _icc(self, target: int) -> bytes:
        size = c_size_t()
        self._call("GetICCProfileSize", target, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self._call("GetColorAsICCProfile", target, buffer, size)
        return buffer.raw

    def _call(self, name: str, *arguments: Any, expect: int = _SUCCESS) -> None:
        status = getattr(_library(), "JxlDecoder" + name)(self._handle, *arguments)
        if status == _NEED_INPUT:
            raise FileError(CUT_OFF)
        if status != expect:
            raise ValueError(f"JxlDecoder{name} returned {status}")
