"""The `mono` model on synthetic stars and empty fields, and beside variance-stabilised BM3D on real microscopy."""

import argparse
from pathlib import Path

import numpy as np
from common import best_seconds, row, table
from scipy.ndimage import gaussian_filter

import ungrain
from ungrain import folders, metrics, pixels


def flux() -> None:
    """The error of the summed flux of 1,024 stars, in apertures of 3.5 widths."""
    table(
        [
            "Background, photons",
            "Width, pixels",
            "SNR 10",
            "SNR 20",
            "SNR 100",
            "Peak 10,000 x background",
            "Background's mean",
        ]
    )
    rng = np.random.default_rng(0)
    for background, width in ((2, 1.2), (20, 2.0), (1000, 1.5)):
        area, cells = 4 * np.pi * width**2, []
        fluxes = [(snr**2 + np.sqrt(snr**4 + 4 * snr**2 * area * background)) / 2 for snr in (10, 20, 100)]
        for total in (*fluxes, 1e4 * background * area / 2):
            points = np.zeros((1024, 1024))
            points[16::32, 16::32] = total
            star = gaussian_filter(points, width, truncate=7)
            noisy = rng.poisson(background + star).astype(np.float32)
            result, inside = ungrain.denoise(noisy), star > star.max() * np.exp(-0.5 * 3.5**2)
            cells.append(f"{(result - background - star)[inside].sum() / star.sum():+.2%}")
        noisy = rng.poisson(background, (512, 512)).astype(np.float32)
        row(background, width, *cells, f"{ungrain.denoise(noisy).mean() / noisy.mean() - 1:+.2%}")


def empty_field() -> None:
    table(["Empty field, photons", "What is left: rms", "Highest spot, both in the input's sigmas"])
    for photons in (0.5, 5, 500):
        noisy = np.random.default_rng(0).poisson(photons, (1024, 1024)).astype(np.float32)
        left = (ungrain.denoise(noisy) - photons) / photons**0.5
        row(photons, f"{left.std():.3f}", f"{abs(left).max():.2f}")


def stabilised_bm3d(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """The generalised Anscombe transform, with the gain and offset fitted to the real noise; BM3D; its inverse."""
    import bm3d

    power, weights = ((noisy - clean) ** 2).ravel(), 1 / (clean.ravel() + 0.01)
    gain, offset = np.polyfit(clean.ravel(), power, 1, w=weights)
    gain = max(gain, 1e-5)
    shift = 3 / 8 + offset / gain**2
    stable = 2 * np.sqrt((noisy / gain + shift).clip(0))
    root = (bm3d.bm3d(stable / stable.max(), 1 / stable.max()) * stable.max()).clip(1.2)
    # The closed form of the unbiased inverse, from Makitalo and Foi (2013).
    counts = root**2 / 4 + 1.5**0.5 / 4 / root - 11 / 8 / root**2 + 5 / 8 * 1.5**0.5 / root**3 - 1 / 8
    return gain * (counts - offset / gain**2)


def microscopy(folder: Path, side: int) -> None:
    read = map(folders.read_alike, folders.pairs(folder / "noisy", folder / "clean"))
    pairs = [[pixels.middle(pixels.to_unit(*each), side)[..., 0] for each in pair] for pair in read]
    methods = {
        "The noisy input": lambda noisy, _: noisy,
        "`mono`": lambda noisy, _: ungrain.denoise(noisy),
        "Variance-stabilised BM3D, told the noise": stabilised_bm3d,
    }
    table(["Method", "PSNR", "Seconds"])
    for name, method in methods.items():
        results: list[np.ndarray] = []
        seconds = best_seconds(lambda m=method, r=results: r.extend(m(*pair) for pair in pairs), 1)
        scores = [metrics.psnr(result.clip(0, 1), clean) for result, (_, clean) in zip(results, pairs, strict=True)]
        row(name, f"{np.mean(scores):.2f}", f"{seconds:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="?", help="a folder with grey noisy/ and clean/")
    parser.add_argument("--side", type=int, default=512, help="score only this much of each picture's middle")
    options = parser.parse_args()
    flux()
    empty_field()
    if options.pairs:
        microscopy(options.pairs, options.side)
