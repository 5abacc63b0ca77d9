"""Makes test pairs for `ungrain adapt`, with kinds of noise that no bundled model has met."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ungrain import folders, pixels

KINDS = ("streaks", "banding", "coarse")


def noise(kind: str, height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """In 8-bit levels."""
    grey, colour = rng.standard_normal((height, width)), rng.standard_normal((height, width, 3))

    def unit(values: np.ndarray) -> np.ndarray:
        return np.atleast_3d(values / values.std())

    if kind == "streaks":  # diagonal
        return 12 * unit(cv2.filter2D(grey, -1, np.eye(9))) + 3 * colour
    if kind == "banding":
        return 9 * grey[:, :1, None] + 4 * rng.standard_normal((height, 1, 3)) + 4 * colour
    return 11 * unit(cv2.GaussianBlur(grey, (0, 0), 1.8)) + 4 * unit(cv2.GaussianBlur(colour, (0, 0), 1.8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path, help="a folder of clean 8-bit colour pictures; every third is used")
    parser.add_argument("output", type=Path, help="a new folder, for KIND/noisy/ and KIND/clean/")
    options = parser.parse_args()
    for kind in KINDS:
        rng = np.random.default_rng(0)
        for side in ("clean", "noisy"):
            (options.output / kind / side).mkdir(parents=True)
        for path in folders.pictures(options.clean)[::3]:
            clean = pixels.middle(folders.read_alike([path])[0][0], 320)
            noisy = (clean + noise(kind, *clean.shape[:2], rng)).round().clip(0, 255).astype(np.uint8)
            for side, picture in (("clean", clean), ("noisy", noisy)):
                Image.fromarray(picture).save(options.output / kind / side / f"{path.stem}.png")


if __name__ == "__main__":
    main()
