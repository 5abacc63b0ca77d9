"""The VDN paper's check of S-Net: does its map serve a non-blind denoiser as well as the true map does?

The paper uses FFDNet's published weights. This uses a sliding DCT with a Wiener pass, which has no weights.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from common import row, table
from scipy import fft

import ungrain
from ungrain import metrics, pixels
from ungrain.evaluation import sets
from ungrain.noise.gaussian import CASES

SIDE = 8
DCT, OPPONENT = (fft.dct(np.eye(n, dtype=np.float32), axis=0, norm="ortho") for n in (SIDE, 3))


def blocks(picture: np.ndarray, shift: tuple[int, ...]) -> np.ndarray:
    height, _, channels = picture.shape
    return np.roll(picture, shift, (0, 1)).reshape(height // SIDE, SIDE, -1, SIDE, channels).transpose(0, 2, 4, 1, 3)


def shrink(noisy: np.ndarray, sigma: np.ndarray, guide: np.ndarray | None = None) -> np.ndarray:
    """Hard thresholding or, with a first estimate as the guide, Wiener filtering; averaged over 16 grids."""
    total = np.zeros_like(noisy)
    for shift in product(range(0, SIDE, 2), repeat=2):
        variance = blocks(sigma**2, shift).mean((2, 3, 4), keepdims=True)
        spectrum = DCT @ blocks(noisy, shift) @ DCT.T
        power = (spectrum if guide is None else DCT @ blocks(guide, shift) @ DCT.T) ** 2
        gain = power > 2.7**2 * variance if guide is None else power / (power + variance)
        gain[..., 0, 0] = 1
        restored = (DCT.T @ (gain * spectrum) @ DCT).transpose(0, 3, 1, 4, 2).reshape(noisy.shape)
        total += np.roll(restored, np.negative(shift), (0, 1))
    return total / 16


def denoise(noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    opponent = noisy @ OPPONENT.T
    return (shrink(opponent, sigma, shrink(opponent, sigma)) @ OPPONENT).clip(0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of clean colour pictures")
    estimator = ungrain.Denoiser("gaussian")
    table(["Noise", "True map", "S-Net's map", "One level, the true rms"])
    for test_set in sets.open_sets(
        parser.parse_args().pictures, clean=None, noises=list(CASES), seed=0, seen_scenes=[]
    ):
        scores = []
        for sample in test_set.samples():
            true, clean = np.asarray(sample.sigma), pixels.to_unit(sample.clean, sample.clean_range)
            maps = (true, estimator.run(sample.noisy, white=1).sigma, np.full_like(true, np.sqrt(np.mean(true**2))))
            scores.append([metrics.psnr(denoise(sample.noisy, sigma), clean) for sigma in maps])
        row(test_set.noise, *(f"{score:.2f}" for score in np.mean(scores, 0)))


if __name__ == "__main__":
    main()
