"""Pixels from one EXIF orientation to another."""

import numpy as np

# To set a picture upright: whether to swap its axes, and then the step along its rows and along its columns.
_UPRIGHT = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_UNDOING = {6: 8, 8: 6}  # the others undo themselves


def turned(pixels: np.ndarray, old: int, new: int) -> np.ndarray:
    """A view that looks the same under orientation `new` as `pixels` does under `old`."""
    for swap, rows, columns in (_UPRIGHT[old], _UPRIGHT[_UNDOING.get(new, new)]):
        pixels = (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]
    return pixels
