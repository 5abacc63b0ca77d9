"""How near `ungrain.transfer` comes to the level asked, and to real noise."""

import argparse
from pathlib import Path

import numpy as np
from common import row, table

import ungrain
from ungrain import folders


def rms(noise: np.ndarray) -> float:
    return float(np.sqrt(np.mean(noise**2)))


def neighbours(noise: np.ndarray) -> float:
    """The correlation with the next pixel, averaged over both directions."""
    return float(np.mean([np.corrcoef(n[1:].ravel(), n[:-1].ravel())[0, 1] for n in (noise, noise.swapaxes(0, 1))]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path, help="a folder of clean 8-bit pictures")
    parser.add_argument("pairs", type=Path, nargs="*", help="folders with 8-bit noisy/ and clean/")
    options = parser.parse_args()

    pictures = [folders.read_alike([path])[0][0] for path in folders.pictures(options.clean)]
    table(["Sigma asked", "Delivered, mean", "Least", "Most"])
    for sigma in (5, 15, 25, 50):
        levels = [rms(ungrain.transfer(picture, sigma=sigma) - picture.astype(float)) for picture in pictures]
        row(sigma, *(f"{summary(levels):.1f}" for summary in (np.mean, min, max)))

    table(
        ["Like", "Error of the rms", "Error of the neighbour correlation", "Bias of the rms", "Bias of the correlation"]
    )
    for folder in options.pairs:
        errors = []
        for pair in folders.pairs(folder / "noisy", folder / "clean"):
            (noisy, _), (clean, _) = folders.read_alike(pair)
            real, made = (picture - clean.astype(float) for picture in (noisy, ungrain.transfer(clean, like=noisy)))
            errors.append([rms(made) / rms(real) - 1, neighbours(made) - neighbours(real)])
        row(folder.name, *(f"{e:.3f}" for e in np.abs(errors).mean(0)), *(f"{e:+.3f}" for e in np.mean(errors, 0)))


if __name__ == "__main__":
    main()
