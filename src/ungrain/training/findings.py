"""What `ungrain adapt` found, in words and as one picture: the noise's level, its spectrum, and a before and after."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ungrain import __version__, files, heatmap, pixels
from ungrain.atomic import replacing
from ungrain.noise.profile import SHADES, Profile

_SIDE, _GAP, _CAPTION = 256, 12, 26
_COLOURS = {1: ["black"], 3: ["#d55e00", "#009e73", "#0072b2"]}


def in_words(found: Profile) -> str:
    levels = 255 * found.level_at(np.broadcast_to([[0.1], [0.4], [0.8]], (3, len(found.levels)))).mean(1)
    covariance = np.fft.ifft2(np.einsum("hwaa->hw", found.spectrum)).real
    across, down = (covariance[step] / covariance[0, 0] for step in ((0, 1), (1, 0)))
    return (
        "Noise in 8-bit levels: {:.1f} in shadows, {:.1f} in mid-tones, {:.1f} in highlights. ".format(*levels)
        + f"Neighbour correlation: {across:.2f} across, {down:.2f} down."
    )


def examples(parts: list[np.ndarray]) -> list[np.ndarray]:
    return [pixels.middle(parts[index], _SIDE) for index in sorted({len(parts) // 4, 3 * len(parts) // 4})]


def write(path: Path, found: Profile, rows: list[list[np.ndarray]]) -> None:
    """Each row is a noisy crop, then as the starting model cleans it, then as the new one does."""
    power = np.fft.fftshift(np.sqrt(np.einsum("hwaa->hw", found.spectrum).real / len(found.levels)))
    spectrum = heatmap.draw(
        power.repeat(_SIDE // len(power), 0).repeat(_SIDE // len(power), 1), power.max(), "white noise: 1"
    )
    panels = [
        [("Noise against brightness, 8-bit levels", _plot(found)), ("Spectrum, coarse grain in the middle", spectrum)]
    ]
    for crops in rows:
        shown = (Image.fromarray(np.rint(255 * crop.clip(0, 1)).astype(np.uint8).squeeze()) for crop in crops)
        panels.append(list(zip(("Noisy", "Starting model", "New model"), shown, strict=True)))

    heights = [_CAPTION + max(picture.height for _, picture in row) + _GAP for row in panels]
    sheet = Image.new("RGB", (3 * (_SIDE + _GAP) + _GAP, sum(heights)), "white")
    for top, row in zip(np.cumsum([0, *heights]), panels, strict=False):
        for column, (caption, picture) in enumerate(row):
            left = _GAP + column * (_SIDE + _GAP)
            ImageDraw.Draw(sheet).text((left, top + 7), caption, "black", ImageFont.load_default(14))
            sheet.paste(picture, (left, int(top) + _CAPTION))
    with replacing(path) as partial:
        whole = files.Picture("PNG", [files.Frame.of(np.asarray(sheet))])
        files.write(whole, partial, None, {"version": __version__, "job": "adapt"})


def _plot(found: Profile) -> Image.Image:
    plot = Image.new("RGB", (_SIDE, _SIDE + 20), "white")
    pen, font, top = ImageDraw.Draw(plot), ImageFont.load_default(12), 4 * np.ceil(255 * found.levels.max() / 3.6)
    left, width, bottom, height = 28, _SIDE - 40, _SIDE - 1, _SIDE - 8
    for share in np.linspace(0, 1, 5):
        x, y = left + share * width, bottom - share * height
        pen.line([left, y, left + width, y], "#ddd")
        pen.line([x, bottom, x, bottom - height], "#ddd")
        pen.text((left - 4, y), f"{share * top:g}", "black", font, "rm")
        pen.text((x, bottom + 4), f"{share * 255:.0f}", "black", font, "ma")
    for curve, colour in zip(found.levels, _COLOURS[len(found.levels)], strict=True):
        pen.line(list(zip(left + SHADES * width, bottom - 255 * curve / top * height, strict=True)), colour, 2)
    return plot
