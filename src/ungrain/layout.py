"""Which of an array's axes are the picture, which its channels, and which a stack's."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ungrain.errors import UsageError

ChannelAxis = int | Literal["auto"] | None


@dataclass(frozen=True)
class Layout:
    channel_axis: int | None
    alpha: bool  # whether the last channel is straight alpha
    named: bool  # whether the caller chose the axis

    @classmethod
    def of(cls, array: np.ndarray, channel_axis: ChannelAxis) -> Self:
        shape = array.shape
        if array.dtype.kind not in "uif":
            raise UsageError(f"pixels must be integers or floats, not {array.dtype}")
        if array.size == 0:
            raise UsageError(f"the picture is empty: its shape is {shape}")
        if array.ndim < 2 + (channel_axis not in ("auto", None)):
            raise UsageError(f"shape {shape} with channel_axis={channel_axis} leaves no rows and columns")
        if channel_axis is None:
            return cls(None, alpha=False, named=True)
        if channel_axis != "auto":
            if channel_axis not in range(-array.ndim, array.ndim):
                raise UsageError(f"shape {shape} has no channel_axis {channel_axis!r}")
            rgba = array.dtype == np.uint8 and shape[-1] == 4 and channel_axis in (-1, array.ndim - 1)
            return cls(int(channel_axis), alpha=rgba, named=True)

        if array.ndim > 2 and shape[-1] <= 4:
            return cls(-1, alpha=shape[-1] % 2 == 0, named=False)
        if array.ndim > 2 and (shape[-3] == 3 or (shape[-1] <= 64 and 2 * shape[-1] < min(shape[-3:-1]))):
            raise UsageError(
                f"shape {shape} may be a stack of planes or have channels: give the channels' axis as channel_axis, "
                "or channel_axis=None if the last two axes are rows and columns and there are no channels"
            )
        return cls(None, alpha=False, named=False)

    def view(self, array: np.ndarray) -> np.ndarray:
        """`array` with its stack's axes first, then rows, columns and channels."""
        return array[..., None] if self.channel_axis is None else np.moveaxis(array, self.channel_axis, -1)


def one_picture(array: np.ndarray, channel_axis: ChannelAxis) -> np.ndarray:
    """An HWC view of an array that is no stack, and has up to four channels."""
    view = Layout.of(array, channel_axis).view(array)
    if view.ndim > 3 or view.shape[2] > 4:
        raise UsageError(f"shape {array.shape} is not one grey or colour picture")
    return view
