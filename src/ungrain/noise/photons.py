"""The noise of microscopes and telescopes: counted photons, a detector, and what is done to its frames."""

import cv2
import numpy as np

from ungrain.noise.sensor import log_uniform


def detect(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An HW1 `scene`, with its bright parts near 1, as a random detector records it; and that frame's mean."""
    peak = log_uniform(rng, 1.5, 150) if rng.random() < 0.7 else log_uniform(rng, 50, 5000)  # photons
    background = log_uniform(rng, 0.003, 0.5) if rng.random() < 0.7 else log_uniform(rng, 0.3, 10)
    light = peak * (scene[..., 0].clip(0).astype(np.float64) + background)
    counts = rng.poisson(light).astype(np.float64)
    if rng.random() < 0.4:  # a photomultiplier or an EMCCD amplifies each photon by its own amount
        steadiness = log_uniform(rng, 1, 8)
        counts = rng.gamma(steadiness * counts, 1 / steadiness)
    noise: np.ndarray = (counts - light).astype(np.float32)
    typical = float(np.sqrt(np.median(light) + 0.05))

    def gaussian(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, dtype=np.float32)

    noise += typical * log_uniform(rng, 0.03, 3) * gaussian(*noise.shape)
    kind = rng.random()
    if kind < 0.22:  # demosaicing, alignment, stacking and intensifiers all spread a pixel's noise round it
        noise = cv2.GaussianBlur(noise, (0, 0), log_uniform(rng, 0.4, 1.2))
    elif kind < 0.34:  # a scanner's amplifier smears it along the line
        noise = cv2.filter2D(noise, -1, np.array([[rng.uniform(0, 0.15), rng.uniform(0.05, 0.6), 1, 0, 0]]) / 1.2)
    if rng.random() < 0.25:
        noise += np.median(abs(noise)) * log_uniform(rng, 0.1, 0.9) * gaussian(len(noise), 1)
    if rng.random() < 0.15:  # hot pixels cannot be told from small sources, so they belong to the scene
        hot = rng.integers(noise.shape, size=(rng.integers(1, 5), 2)).T
        light[tuple(hot)] += (peak + typical) * np.exp(rng.uniform(1, 8, hot.shape[1])) * rng.choice([1, 1, 1, -0.1])

    frames = np.stack([light + noise, light])
    if rng.random() < 0.12:  # a saturated area has no noise
        frames = frames.clip(max=max(float(np.quantile(light, rng.uniform(0.97, 1))), np.median(light) + 30 * typical))
    noisy, clean = frames if rng.random() < 0.5 else frames.swapaxes(1, 2)
    return noisy[..., None].astype(np.float32), clean[..., None].astype(np.float32)
