"""NTGAN's noise generation model and its pseudo level map (Eqs. 8 and 9)."""

import cv2
import numpy as np

from ungrain.noise.sensor import LAYOUTS, demosaic, mosaic

_SHOT, _READ = 0.06, 0.03  # the paper's upper limits for sigma_s and sigma_c


def photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB `scene` with this noise, and without."""
    return scene + draw(scene, rng)[0], scene


def draw(picture: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Noise for an RGB `picture`, and its pseudo level map. That is the level in linear light, not the noise's own."""
    shot, read = (rng.uniform(0, limit, 3).astype(np.float32) for limit in (_SHOT, _READ))
    gamma = rng.uniform(1.6, 2.6)  # stands for the measured response curves, and spans their middle half
    light = cv2.pow(picture.clip(0, 1), gamma)
    level = np.sqrt(light * shot**2 + read**2)
    exposed = light + level * rng.standard_normal(light.shape, dtype=np.float32)
    red_at = list(LAYOUTS)[rng.integers(4)] if rng.random() < 2 / 3 else None

    def developed(linear: np.ndarray) -> np.ndarray:
        shown = cv2.pow(linear.clip(0, 1), 1 / gamma)
        return shown if red_at is None else demosaic(mosaic(shown, red_at), red_at, "bilinear")

    return developed(exposed) - developed(light), level
