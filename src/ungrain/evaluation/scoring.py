"""Running a model over a test set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ungrain import metrics, pixels
from ungrain.denoiser import Denoiser
from ungrain.evaluation import published
from ungrain.evaluation.sets import Sample, TestSet

MEASURES = ("input_psnr", "psnr", "ssim", "sigma_error", "coverage90")
_ERROR_BINS = np.geomspace(0.25, 64, 25) / 255
_EXAMPLES, _EXAMPLE_SIDE = 3, 512
_NINETY_PERCENT = 1.645  # standard deviations of a Gaussian


class Example(NamedTuple):
    """The middle of a picture, for the report. All are HWC in 0..1."""

    name: str
    noisy: np.ndarray
    result: np.ndarray
    clean: np.ndarray
    sigma: np.ndarray
    error: np.ndarray
    true_sigma: np.ndarray | None


@dataclass
class Scores:
    test_set: TestSet
    pictures: list[dict[str, Any]] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    # For each bin of the error bar: how many values, and their sums of predicted and of real squared error.
    error_sums: np.ndarray = field(default_factory=lambda: np.zeros((3, len(_ERROR_BINS) + 1)))

    def summary(self) -> dict[str, Any]:
        test_set = self.test_set
        columns = {name: [row[name] for row in self.pictures if row[name] is not None] for name in MEASURES}
        return {
            "set": test_set.name,
            "noise": test_set.noise,
            "count": test_set.count,
            **{name: round(fmean(values), 4) if values else None for name, values in columns.items()},
            "published": published.figures(test_set.name, test_set.noise, test_set.count),
            "note": test_set.note,
        }

    def calibration(self) -> np.ndarray:
        """Predicted and real rms error in 8-bit levels, as two rows, for each bin that holds enough values."""
        count, *sums = self.error_sums
        enough = count > count.sum() / 500
        return 255 * np.sqrt(np.stack(sums)[:, enough] / count[enough])


def score(denoiser: Denoiser, test_set: TestSet, done: Callable[[], object] = lambda: None) -> Scores:
    scores = Scores(test_set)
    shown = set(np.linspace(0, test_set.count - 1, _EXAMPLES).round())
    for index, sample in enumerate(test_set.samples()):
        levels = sample.noisy_range
        result = denoiser.run(sample.noisy, white=None if levels.black else levels.white)
        noisy, clean = pixels.to_unit(sample.noisy, levels), pixels.to_unit(sample.clean, sample.clean_range)
        image = _as_stored(pixels.to_unit(result.image, levels), sample)
        known = np.isfinite(noisy) & np.isfinite(clean)
        noisy, clean, image, sigma, error = (
            np.where(known, each, 0)
            for each in (noisy, clean, image, result.sigma / levels.span, result.error / levels.span)
        )
        miss = abs(image - clean)

        scores.pictures.append(
            {
                "picture": sample.name,
                "input_psnr": metrics.psnr(_as_stored(noisy, sample)[known], clean[known]),
                "psnr": metrics.psnr(image[known], clean[known]),
                "ssim": metrics.ssim(image, clean),
                "sigma_error": _sigma_error(sigma, sample.sigma, noisy - clean),
                "coverage90": float(np.mean(miss <= _NINETY_PERCENT * error, where=known)),
            }
        )
        predicted, real = error.ravel()[::7], miss.ravel()[::7]
        bins = np.searchsorted(_ERROR_BINS, predicted)
        scores.error_sums += [np.bincount(bins, w, len(_ERROR_BINS) + 1) for w in (None, predicted**2, real**2)]
        if index in shown:
            views = (pixels.middle(view, _EXAMPLE_SIDE).copy() for view in (noisy, image, clean, sigma, error))
            true = None if sample.sigma is None else pixels.middle(sample.sigma, _EXAMPLE_SIDE).copy()
            scores.examples.append(Example(sample.name, *views, true_sigma=true))  # type: ignore[misc]
        done()
    return scores


def _as_stored(picture: np.ndarray, sample: Sample) -> np.ndarray:
    """Clipped and rounded as the reference is."""
    if sample.clean.dtype.kind == "f":
        return picture
    return np.rint(picture.clip(0, 1) * sample.clean_range.span) / sample.clean_range.span


def _sigma_error(sigma: np.ndarray, true: np.ndarray | None, noise: np.ndarray) -> float | None:
    """Relative error: the median over pixels where the true map is known, else that of the picture's rms."""
    if true is not None:
        return float(np.median(abs(sigma / true - 1)))
    power = np.mean(noise**2)
    return float(abs(np.sqrt(np.mean(sigma**2) / power) - 1)) if power else None
