"""Scores as a table for the terminal, as CSV and as JSON."""

import csv
import io
import json
from collections.abc import Sequence

from ungrain.evaluation.scoring import MEASURES, Scores
from ungrain.metrics import SSIM_CONVENTION

HEADINGS = ("Set", "Noise", "Pictures", "Input dB", "PSNR dB", "SSIM", "Sigma error", "Coverage", "Published PSNR")
_DECIMALS = dict(zip(MEASURES, (2, 2, 4, 3, 3), strict=True))


def cells(scores: Scores) -> list[str]:
    row = scores.summary()
    measures = ["-" if row[name] is None else f"{row[name]:.{places}f}" for name, places in _DECIMALS.items()]
    others = "; ".join(f"{method} {value:.2f}" for method, value in row["published"].items())
    return [row["set"], row["noise"], str(row["count"]), *measures, others]


def footnotes(results: Sequence[Scores]) -> list[str]:
    notes = [f"{scores.test_set.name}: {scores.test_set.note}." for scores in results if scores.test_set.note]
    return [*notes, f"{SSIM_CONVENTION}."]


def lines(results: Sequence[Scores]) -> list[str]:
    rows = [HEADINGS, *map(cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + footnotes(results)


def as_csv(results: Sequence[Scores]) -> str:
    """A row for each picture."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["set", "noise", "picture", *MEASURES])
    for scores in results:
        for row in scores.pictures:
            names = (scores.test_set.name, scores.test_set.noise, row["picture"])
            table.writerow([*map(_inert, names), *("" if row[m] is None else f"{row[m]:.4f}" for m in MEASURES)])
    return text.getvalue()


def _inert(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return "'" + name if name.startswith(tuple("=+-@\t\r")) else name


def as_json(model: str, results: Sequence[Scores]) -> str:
    sets = [scores.summary() | {"pictures": scores.pictures} for scores in results]
    return json.dumps({"model": model, "ssim": SSIM_CONVENTION, "sets": sets}, indent=2)
