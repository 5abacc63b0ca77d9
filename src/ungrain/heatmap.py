"""A map of numbers as a colour picture with a scale."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

# Lightness rises steadily along these, so the picture also reads in grey and with colour blindness.
_ANCHORS = np.array([[4, 4, 20], [70, 20, 115], [170, 50, 110], [240, 110, 70], [252, 190, 80], [252, 250, 200]])
COLOURS = np.stack([np.interp(np.arange(256), np.linspace(0, 255, 6), c) for c in _ANCHORS.T], 1).astype(np.uint8)
_NO_VALUE = 128
_WIDEST, _NARROWEST = 1600, 256


def upper_end(values: np.ndarray) -> float:
    """Where a scale for `values` should end."""
    finite = values[np.isfinite(values)]
    return (float(np.quantile(finite, 0.995)) if finite.size else 0) or 1


def colours(values: np.ndarray, top: float) -> np.ndarray:
    """RGB for `values` from 0 to `top`. NaN is grey."""
    known = np.isfinite(values)
    rgb = COLOURS[(np.where(known, values, 0) / top * 255).clip(0, 255).astype(np.uint8)]
    rgb[~known] = _NO_VALUE
    return rgb


def draw(values: np.ndarray, top: float, label: str) -> Image.Image:
    """HW `values` from 0 to `top`, at a size for the screen, above a labelled scale."""
    picture = Image.fromarray(colours(values, top))
    picture.thumbnail((_WIDEST, _WIDEST))

    width = max(picture.width, _NARROWEST)
    line = max(13, width // 50)
    canvas = Image.new("RGB", (width, picture.height + 3 * line), "white")
    canvas.paste(picture, ((width - picture.width) // 2, 0))
    canvas.paste(Image.fromarray(COLOURS[None]).resize((width, line)), (0, picture.height + line // 2))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(line)
    for text, x, anchor in (("0", 2, "la"), (label, width / 2, "ma"), (f"{top:.4g}", width - 2, "ra")):
        pen.text((x, picture.height + 1.6 * line), text, "black", font, anchor)
    return canvas
