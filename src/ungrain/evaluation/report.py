"""Scores as one HTML page that needs no other file: the table, the error bar's calibration, crops and noise maps."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle

import numpy as np
from PIL import Image

from ungrain import heatmap
from ungrain.evaluation import published, tables
from ungrain.evaluation.scoring import Example, Scores
from ungrain.pixels import middle

_CROP = 256
_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 1640px; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: .3rem .8rem; text-align: left }
.row { display: flex; flex-wrap: wrap; gap: 8px } figure { margin: 0 } figcaption, small { color: #666 }
"""


def page(model: str, results: Sequence[Scores]) -> str:
    rows = [_row("th", tables.HEADINGS), *(_row("td", tables.cells(scores)) for scores in results)]
    notes = [*tables.footnotes(results), f"Published figures were not measured here: {published.SOURCES}."]
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>ungrain: {escape(model)}</title>',
        f"<style>{_STYLE}</style><h1>Evaluation of {escape(model)}</h1><table>{''.join(rows)}</table>",
        f"<p><small>{'<br>'.join(map(escape, notes))}</small></p>",
        "<h2>Is the error bar honest?</h2><p>Values are grouped by their error bar. On the diagonal, it is right.</p>",
        calibration_plot(results),
    ]
    for scores in results:
        parts.append(f"<h2>{escape(_title(scores))}</h2>")
        parts += map(_example, scores.examples)
    return "\n".join(parts)


def calibration_plot(results: Sequence[Scores]) -> str:
    """Real against predicted error, on logarithmic axes, as SVG."""

    def at(predicted: float, real: float) -> tuple[float, float]:
        across, up = (60 * math.log2(np.clip(value, 0.5, 32) / 0.5) for value in (predicted, real))
        return round(55 + across, 1), round(375 - up, 1)

    height = max(420, 30 + 20 * len(results))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" style="font: 13px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<path d="M55 375L415 15" stroke="#888" stroke-dasharray="4"/>',
        '<text x="235" y="412" text-anchor="middle">error bar (8-bit levels)</text>',
        '<text transform="translate(16 195) rotate(-90)" text-anchor="middle">real rms error (8-bit levels)</text>',
    ]
    for tick in (0.5, 1, 2, 4, 8, 16, 32):
        x, y = at(tick, tick)
        parts.append(f'<path d="M{x} 15V375M55 {y}H415" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{x}" y="392" text-anchor="middle">{tick}</text>')
        parts.append(f'<text x="49" y="{y + 4}" text-anchor="end">{tick}</text>')
    for index, (scores, colour) in enumerate(zip(results, cycle(_LINE_COLOURS))):
        points = " ".join("{},{}".format(*at(*point)) for point in scores.calibration().T)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="435" y="{26 + 20 * index}" fill="{colour}">{escape(_title(scores))}</text>')
    return "\n".join([*parts, "</svg>"])


def _title(scores: Scores) -> str:
    return f"{scores.test_set.name}, noise: {scores.test_set.noise}"


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _example(example: Example) -> str:
    crops = {"Noisy": example.noisy, "Denoised": example.result, "Reference": example.clean}
    figures = [_figure(_picture(middle(crop, _CROP)), caption) for caption, crop in crops.items()]
    if example.true_sigma is None:
        true, caption = _reduced(example.noisy - example.clean, 8), "Measured noise"
    else:
        true, caption = _reduced(example.true_sigma, 2), "True noise level"
    top = 1.1 * heatmap.upper_end(true)
    error = _reduced(example.error, 2)
    maps = [(true, top, caption), (_reduced(example.sigma, 2), top, "Predicted noise level")]
    for values, end, caption in [*maps, (error, heatmap.upper_end(error), "Error bar")]:
        figures.append(_figure(heatmap.draw(values, end, "8-bit levels"), caption))
    return f'<h3>{escape(example.name)}</h3><div class="row">{"".join(figures)}</div>'


def _reduced(values: np.ndarray, block: int) -> np.ndarray:
    """The rms over channels and blocks, in 8-bit levels, at half the size."""
    power = Image.fromarray(np.square(values).mean(2).astype(np.float32))
    half = (math.ceil(power.width / 2), math.ceil(power.height / 2))
    return 255 * np.sqrt(np.asarray(power.reduce(block).resize(half, Image.Resampling.BILINEAR)))


def _picture(unit: np.ndarray) -> Image.Image:
    levels = np.rint(np.nan_to_num(unit).clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)


def _figure(picture: Image.Image, caption: str) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=3)
    source = "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
