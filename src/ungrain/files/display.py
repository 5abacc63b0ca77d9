"""A frame's samples as a screen shows them."""

from contextlib import suppress

import numpy as np

from ungrain import scaling
from ungrain.files import spaces
from ungrain.files.converting import to_rgb
from ungrain.files.picture import CHANNELS, Frame
from ungrain.files.stretch import Stretch
from ungrain.files.transforming import white_level

_BACKDROP = 0.5


class Display:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._level = frame, white_level(frame)
        colour = frame.samples[..., : CHANNELS[frame.colour]]
        self._plain = frame.pixels.dtype == np.uint8 and frame.colour == "rgb" and frame.channels == 3
        self._plain = self._plain and not (frame.key or frame.metadata.icc or frame.metadata.implied_icc)
        # Whether it is linear data, of which little shows without a stretch.
        self.linear = bool(Stretch.of(frame)) or (frame.pixels.itemsize > 1 and colour.shape[2] == 1)
        self.linear = self.linear or (frame.colour == "rgb" and scaling.is_faint(colour))

        with np.errstate(all="ignore"):
            values = self._colour(scaling.likeness(frame.samples))[0]
        surveys = [scaling.survey(values[..., channel, None]) for channel in range(values.shape[2])]
        self._black = np.array([found.quantiles(0.02)[0] - 2.5 * found.noise for found in surveys])
        middle, high = (np.array([found.quantiles(0.5, 0.999) for found in surveys]) - self._black[:, None]).mean(0)
        self._toe = middle or high or 1
        self._gain = np.arcsinh(max(1.5 * high / self._toe, 12))

    def show(self, block: np.ndarray, *, stretch: bool) -> np.ndarray:
        """Part of the frame, or of its denoised copy, as 8-bit sRGB."""
        if self._plain and not stretch:
            return block
        frame = self._frame
        with np.errstate(all="ignore"):
            values, alpha = self._colour(block)
            if stretch:  # each channel's background goes to the same dark grey
                values = np.arcsinh((values - self._black) / self._toe) / self._gain
            elif frame.colour in ("grey", "rgb") and (frame.metadata.icc or frame.metadata.implied_icc):
                with suppress(RuntimeError, ValueError):  # a damaged profile is no reason to show nothing
                    values = to_rgb(frame, values)
            if alpha is not None:
                values = _BACKDROP + (values - _BACKDROP) * alpha
            shown = np.rint(255 * np.nan_to_num(values).clip(0, 1)).astype(np.uint8)
        return np.broadcast_to(shown, (*shown.shape[:2], 3))

    def _colour(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        alpha = spaces.opacity(self._frame, block)
        values = spaces.unpack(self._frame, block, alpha, self._level)
        return values if self._frame.colour in ("grey", "rgb") else to_rgb(self._frame, values), alpha
