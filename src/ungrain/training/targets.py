"""NTGAN's side of a training patch: the noisy target, its level map, and that map randomised."""

import cv2
import numpy as np

from ungrain.noise import camera, profile, pseudo
from ungrain.training.recipe import Ntgan


def draw(picture: np.ndarray, options: Ntgan, rng: np.random.Generator) -> list[np.ndarray]:
    """The paper's z, M and M r for an HWC `picture`."""
    kind = options.targets[rng.integers(len(options.targets))]
    shape, channels = (*picture.shape[:2], 3), picture.shape[2]
    unit = rng.standard_normal(picture.shape, dtype=np.float32)
    if kind == "white":  # Eq. 13
        level = np.full_like(picture, rng.uniform(*options.sigma) / 255)
        noise = level * rng.standard_normal(picture.shape, dtype=np.float32)
    elif kind == "pseudo":  # Eqs. 8 and 9
        noise, level = (part[..., :channels] for part in pseudo.draw(np.broadcast_to(picture, shape).copy(), rng))
    else:
        noise = np.subtract(*camera.photograph(np.broadcast_to(picture, shape).copy(), rng))[..., :channels]
        level = np.sqrt(cv2.GaussianBlur(noise * noise, (0, 0), 8).reshape(noise.shape) + 1e-8)
        unit = profile.rephased(noise / level, rng)  # with the grain of the target, as `transfer --like` gives it
    return [picture + noise, level, level * unit]  # Eq. 7
