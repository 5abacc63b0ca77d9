"""The noise of pictures with a past: scanned from film, reduced, enlarged, sharpened, and saved again and again.

No pipeline is followed. Each trait is drawn on its own, over a far wider range than any one camera has.
"""

import cv2
import numpy as np

from ungrain.noise.camera import FROM_YCC, compressed, resize
from ungrain.noise.sensor import log_uniform


def photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A square RGB `scene` with such noise, and without."""
    side, level = len(scene), log_uniform(rng, 3, 30) / 255
    if rng.random() < 0.15:  # strong noise that clips at white looks much like print, and must not be taken for it
        scene, level = 1 - (1 - scene) * rng.uniform(0.1, 0.6), rng.uniform(15, 55) / 255
    luma = _texture(side, 1, log_uniform(rng, 1, 2.2) if rng.random() < 0.55 else 1, rng)
    chroma = _texture(side, 2, log_uniform(rng, 1, 6), rng)
    colourful = log_uniform(rng, 0.15, 1.1) * (rng.random() < 0.9)
    noise = cv2.transform(np.dstack([luma, colourful * chroma]), FROM_YCC)

    shade = cv2.GaussianBlur(scene, (0, 0), 1)
    shade = shade if rng.random() < 0.5 else shade.mean(2, keepdims=True)
    gain = np.interp(shade, [0, 0.15, 0.45, 1], rng.lognormal([-0.2, 0, 0, -0.25], 0.25)).astype(np.float32)
    noisy = (scene + level * gain * noise).clip(0, 1)

    if rng.random() < 0.55:
        shift = int(rng.integers(8)) * (rng.random() < 0.5)  # a crop moves the blocks off the picture's own grid
        padded = np.pad(noisy, [(shift, 0), (shift, 0), (0, 0)], "reflect")
        noisy = compressed(padded, int(rng.integers(70, 98)), (444, 420)[rng.integers(2)])[shift:, shift:]
    return np.rint(noisy * 255) / 255, scene


def _texture(side: int, channels: int, size: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit rms whose grains are about `size` pixels wide."""
    stretch = log_uniform(rng, 0.7, 1.4) if rng.random() < 0.2 else 1
    rows, columns = (min(side, round(side / each)) for each in (size * stretch, size / stretch))
    method = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)[rng.integers(3)]
    noise = resize(rng.standard_normal((rows, columns, channels), dtype=np.float32), side, side, method)
    blurred = cv2.GaussianBlur(noise, (0, 0), log_uniform(rng, 0.6, 2.2)).reshape(noise.shape)
    noise += rng.uniform(-0.7, 1.8) * blurred  # from sharpened to clumped
    if rng.random() < 0.2:  # specks
        noise *= abs(noise) ** rng.uniform(0.1, 0.5)
    return noise / noise.std()
