"""The noise of real photographs: a random sensor, then what cameras and editors do to its picture.

The ranges cover the noise spectra of camera JPEGs and of developed raw files; see docs/training.md.
"""

import cv2
import numpy as np

from ungrain.noise.sensor import Sensor, expose, log_uniform

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_FROM_YCC = np.linalg.inv(_TO_YCC)


def photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB `scene` as a random camera would record it with noise, and without."""
    height, width = scene.shape[:2]
    resized = rng.random() < 0.16
    if resized:  # the camera works at another size, so that its noise is enlarged or reduced with the picture
        scale = log_uniform(rng, 1.1, 3.2) if rng.random() < 0.7 else rng.uniform(0.55, 0.95)
        scene = resize(scene, max(8, round(height / scale)), max(8, round(width / scale))).clip(0, 1)

    in_camera = rng.random() < 0.72
    noisy, clean = _camera_jpeg(scene, rng) if in_camera else _developed_raw(scene, rng)
    if rng.random() < (0.4 if in_camera else 0.15):
        radius, amount = rng.uniform(0.6, 1.5), rng.uniform(0.2, 1)
        noisy, clean = (picture + amount * (picture - _blur(picture, radius)) for picture in (noisy, clean))
    noisy = _save(noisy, rng, jpeg=rng.random() < (0.6 if in_camera else 0.15))

    if resized:
        method = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)[rng.integers(3)]
        noisy, clean = (resize(picture.clip(0, 1), height, width, method) for picture in (noisy, clean))
        noisy = _save(noisy, rng, jpeg=rng.random() < 0.35)
    return noisy, clean.clip(0, 1)


def resize(picture: np.ndarray, height: int, width: int, enlarging: int = cv2.INTER_CUBIC) -> np.ndarray:
    method = cv2.INTER_AREA if height < picture.shape[0] else enlarging
    return cv2.resize(picture, (width, height), interpolation=method).reshape(height, width, -1)


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values * values))) + 1e-9


def _developed_raw(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """No noise reduction: the noise is fine, colourful, and biased where it clips."""
    sensor = Sensor.draw(rng, toe=log_uniform(rng, 1e-3, 1e-2))
    shot = log_uniform(rng, 5e-5, 1.5e-2)
    frame = sensor.capture(scene)
    noisy = expose(frame, shot, shot**2 * log_uniform(rng, 0.2, 12), rng)
    return sensor.develop(noisy), sensor.develop(frame)


def _camera_jpeg(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What in-camera noise reduction leaves: soft grain and colour blotches, with no bias."""
    sensor = Sensor.draw(rng, toe=log_uniform(rng, 3e-3, 8e-2))
    shot = log_uniform(rng, 2e-4, 4e-3)
    frame = sensor.capture(scene)
    exposed = expose(frame, shot, shot**2 * log_uniform(rng, 0.2, 5), rng)
    # Half the difference of two opposite exposures keeps the noise's shape and cancels its bias.
    noise = cv2.transform(sensor.develop(exposed) - sensor.develop(2 * frame - exposed), _TO_YCC)
    clean = cv2.transform(scene, _TO_YCC)  # cameras demosaic far better than `develop` does
    clean[..., 1:] = _blur(clean[..., 1:], rng.uniform(0.7, 2))  # their colour is softer than their brightness

    grain = _reduce_luma(noise[..., 0].copy(), rng)
    chroma, spread = noise[..., 1:].copy(), log_uniform(rng, 0.9, 3.6)
    blotches = _blur(chroma, spread) + rng.uniform(0, 0.6) ** 2 * _blur(chroma, spread / 2.5)

    if rng.random() < 0.65:  # edge-preserving filters leave more noise, and finer, beside edges
        edges = _blur(abs(clean[..., 0] - _blur(clean[..., 0], 1.5)), rng.uniform(1, 2.5))
        edges /= edges + log_uniform(rng, 0.005, 0.03)
        grain += rng.uniform(0.2, 1.2) * edges * _blur(noise[..., 0], rng.uniform(0.45, 0.8))
        blotches += rng.uniform(0, 0.8) * edges[..., None] * _blur(chroma, rng.uniform(0.8, 1.5))

    # How much a camera removes is its maker's taste, so the levels are drawn, not derived.
    level = float(np.clip(rng.lognormal(np.log(3.8), 0.5), 0.8, 18)) / 255
    noise[..., 0] = grain * (level / _rms(grain))
    noise[..., 1:] = blotches * (level * log_uniform(rng, 0.22, 1.1) / _rms(blotches))
    # Flicker, black-level drift and the coarsest noise cannot be told from the scene, but they belong in the error bar.
    drift = resize(rng.standard_normal((2, 2, 3), dtype=np.float32), len(noise), noise.shape[1], cv2.INTER_LINEAR)
    noise += drift * np.array([1, 0.55, 0.55]) * log_uniform(rng, 0.6, 2) / 255
    clean = cv2.transform(clean, _FROM_YCC).clip(0, 1)
    room = (np.minimum(clean, 1 - clean) / (2.5 * level) + 0.25).clip(max=1)  # so that clipping adds no bias
    # So does the faintest texture, which the camera has smoothed away for good.
    erased = _blur(rng.standard_normal(grain.shape, dtype=np.float32), rng.uniform(0.4, 0.8))
    erased *= log_uniform(rng, 0.9, 1.8) / 255 / _rms(erased)
    return clean + room * cv2.transform(noise, _FROM_YCC), clean + erased[..., None]


def _reduce_luma(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grain = _blur(noise, rng.uniform(0.35, 1.05))
    if rng.random() < 0.5:  # filters of small reach leave the coarse part behind
        grain += rng.uniform(0, 1.2) * _blur(noise, rng.uniform(1.2, 3.5))
    if rng.random() < 0.3:  # coring: weak grain goes, specks stay
        threshold = rng.uniform(0.3, 1.5) * _rms(grain)
        grain -= rng.uniform(0.3, 0.8) * grain.clip(-threshold, threshold)
    return grain


def _save(picture: np.ndarray, rng: np.random.Generator, *, jpeg: bool) -> np.ndarray:
    """`picture` after a trip through an 8-bit file."""
    levels = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    if jpeg:
        quality = int(rng.integers(88, 100) if rng.random() < 0.75 else rng.integers(60, 88))
        sampling = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{(444, 422, 420)[rng.integers(3)]}")
        options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
        encoded = cv2.imencode(".jpg", cv2.cvtColor(levels, cv2.COLOR_RGB2BGR), options)[1]
        levels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return levels.astype(np.float32) / 255
