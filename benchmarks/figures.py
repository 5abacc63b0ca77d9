"""Draws the example and the pictures in the docs, from scikit-image's copy of a NASA photograph (public domain)."""

import argparse
from pathlib import Path

import numpy as np
from common import EXAMPLE
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import ungrain
from ungrain import heatmap
from ungrain.evaluation import report, scoring, sets
from ungrain.noise.sensor import Sensor, expose

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
FACE = np.s_[30:230, 125:325]


def example() -> None:
    """The photograph as a dim exposure on a simulated sensor."""
    rng = np.random.default_rng(3)
    sensor, clean = Sensor.draw(rng, toe=0.02), data.astronaut().astype(np.float32) / 255
    frame = sensor.capture(clean)
    noisy = clean + sensor.develop(expose(frame, 6e-3, 3e-5, rng)) - sensor.develop(frame)
    Image.fromarray(shown(noisy)).save(EXAMPLE, quality=95, subsampling=0)


def side_by_side(name: str, *pictures: np.ndarray | Image.Image) -> None:
    images = [Image.fromarray(p.repeat(2, 0).repeat(2, 1)) if isinstance(p, np.ndarray) else p for p in pictures]
    sheet = Image.new("RGB", (sum(image.width + 8 for image in images) - 8, max(i.height for i in images)), "white")
    for index, image in enumerate(images):
        sheet.paste(image, (sum(before.width + 8 for before in images[:index]), 0))
    sheet.save(PICTURES / name, quality=93, subsampling=0)


def scientific() -> None:
    """A picture of a cell from scikit-image (CC0), and generated stars, each with synthetic photon noise."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(1 + data.cell()[300:500, 330:530] / 25).astype(np.float32)
    side_by_side("microscopy.jpg", *(shown(picture / 12) for picture in (counts, ungrain.denoise(counts))))

    points = np.zeros((200, 200))
    points[tuple(rng.integers(200, size=(2, 90)))] = 300 / rng.random(90) ** 1.6
    rows, columns = np.mgrid[-1:1:200j, -1:1:200j]
    galaxy = 120 * np.exp(-np.hypot(4 * (rows + 0.5 * columns), 2.5 * (columns - 0.2)))
    frame = rng.poisson(200 + galaxy + gaussian_filter(points, 1.3)).astype(np.float32)
    side_by_side("astronomy.jpg", *(shown(np.arcsinh((p - 175) / 40) / 3) for p in (frame, ungrain.denoise(frame))))


def shown(unit: np.ndarray) -> np.ndarray:
    return np.rint(255 * unit.clip(0, 1)).astype(np.uint8)


def calibration(folder: Path) -> None:
    chosen = [("photo", "cc15", []), ("photo", "polyu", []), ("photo", "sidd", []), ("gaussian", "cbsd68", ["case2"])]
    results = [
        scoring.score(ungrain.Denoiser(model), test_set)
        for model, name, noises in chosen
        for test_set in sets.open_sets(folder / name, clean=None, noises=noises, seed=0, seen_scenes=[])
    ]
    (PICTURES / "calibration.svg").write_text(report.calibration_plot(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", type=Path, help="a folder with cc15, polyu, sidd and cbsd68, for the calibration plot"
    )
    options = parser.parse_args()
    example()
    noisy, clean = np.asarray(Image.open(EXAMPLE)), data.astronaut()
    result = ungrain.Denoiser().run(noisy)
    side_by_side("before-after.jpg", noisy[FACE], result.image[FACE])
    maps = {"sigma": result.sigma.mean(2), "error": result.error.mean(2)}
    side_by_side(
        "maps.jpg", *(heatmap.draw(m, heatmap.upper_end(m), f"{name}, 8-bit levels") for name, m in maps.items())
    )
    ramp = np.linspace(0, 40, 200)[None]
    rendered = (ungrain.transfer(clean[FACE], **how) for how in ({"sigma": ramp}, {"like": noisy}))
    side_by_side("transfer.jpg", *rendered, noisy[FACE])
    scientific()
    if options.sets:
        calibration(options.sets)


if __name__ == "__main__":
    main()
