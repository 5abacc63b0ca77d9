"""Generated scenes like a microscope's and a telescope's: spots, filaments, cells and stars on a dark field."""

import cv2
import numpy as np

from ungrain.noise.camera import resize
from ungrain.noise.sensor import log_uniform


def generated(side: int, rng: np.random.Generator) -> np.ndarray:
    """HW1, with its ordinary bright parts near 1. Stars may be far brighter."""
    kind = rng.random()
    if kind < 0.2:  # an empty field must stay empty
        return np.zeros((side, side, 1), np.float32)
    if kind < 0.5:
        scene = _points(side, rng, brightest=log_uniform(rng, 3, 3e4)) + rng.random() ** 3 * _clouds(side, rng)
    else:
        layers = [
            layer(side, rng) * log_uniform(rng, 0.2, 1) for layer in (_filaments, _cells, _points) if rng.random() < 0.6
        ]
        scene = sum(layers, _clouds(side, rng) * rng.random() ** 2 / 2)
        scene = scene + rng.uniform(0, 1) * _blur(scene, log_uniform(rng, 2, 8))  # light from out of focus
        scene /= np.quantile(scene, 0.995) + 0.05
    return scene[..., None]


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _waves(side: int, size: float, rng: np.random.Generator) -> np.ndarray:
    count = max(2, round(side / size))
    return resize(rng.standard_normal((count, count, 1), dtype=np.float32), side, side)[..., 0]


def _clouds(side: int, rng: np.random.Generator) -> np.ndarray:
    slope = rng.uniform(0.4, 1.2)
    field = sum((size / 48) ** slope * _waves(side, size, rng) for size in (3, 6, 12, 24, 48))
    return np.exp(rng.uniform(0.2, 0.9) * field - 1)


def _points(side: int, rng: np.random.Generator, brightest: float = 3) -> np.ndarray:
    count, width = int(log_uniform(rng, 1, 150)), log_uniform(rng, 0.65, 3)
    widths = width * np.where(rng.random(count) < 0.15, rng.uniform(1, 3, count), 1)  # galaxies, vesicles
    rows, columns = np.exp(-0.5 * ((np.arange(side) - rng.uniform(0, side, (2, count, 1))) / widths[:, None]) ** 2)
    peaks = np.exp(rng.uniform(np.log(0.15), np.log(3), count))
    peaks[:2] *= (brightest / 3) ** rng.random(len(peaks[:2]))
    scene = ((rows.T * peaks) @ columns).astype(np.float32)
    return scene + max(0, rng.uniform(-0.45, 0.2)) * _blur(scene, 2.5 * width)  # some have wings


def _filaments(side: int, rng: np.random.Generator) -> np.ndarray:
    canvas = np.zeros((2 * side, 2 * side), np.uint8)
    heading, spread, bend = rng.uniform(0, np.pi), log_uniform(rng, 0.1, 3), log_uniform(rng, 0.02, 0.5)
    steps = int(log_uniform(rng, 3, 40))
    for _ in range(int(log_uniform(rng, 2, 90))):
        angles = rng.normal(heading, spread) + rng.normal(0, bend, steps).cumsum()
        path = 7 * np.stack([np.cos(angles), np.sin(angles)], 1).cumsum(0)
        points = (path - path.mean(0) + rng.uniform(0, 2 * side, 2)).astype(np.int32)
        cv2.polylines(canvas, [points], False, log_uniform(rng, 40, 255), int(log_uniform(rng, 1, 6)), cv2.LINE_AA)
    scene = resize(canvas[..., None].astype(np.float32) / 150, side, side)[..., 0]
    return _blur(scene * np.exp(rng.uniform(0, 0.5) * _waves(side, 5, rng)), log_uniform(rng, 0.5, 2))


def _cells(side: int, rng: np.random.Generator) -> np.ndarray:
    field = _waves(side, log_uniform(rng, 6, 50), rng) - rng.uniform(-0.3, 0.9)
    depth = field / (abs(np.gradient(field)[0]).mean() + 1e-6)  # roughly, in pixels from a cell's edge
    body, membrane = (depth + 0.5).clip(0, 1), np.exp(-((depth / rng.uniform(0.8, 2)) ** 2))
    texture = np.exp(rng.uniform(0, 0.5) * _waves(side, log_uniform(rng, 2, 8), rng) + 0.2 * _waves(side, 16, rng))
    return _blur((rng.random() * body + rng.random() ** 3 * membrane) * texture, log_uniform(rng, 0.5, 2.2))
