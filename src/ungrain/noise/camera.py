"""The noise of real photographs: a random sensor, then what cameras and editors do to its picture.

The ranges cover the noise spectra of camera JPEGs and of developed raw files; see docs/training.md.
"""

import cv2
import numpy as np

from ungrain.noise.sensor import Sensor, expose, log_uniform

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
FROM_YCC = np.linalg.inv(_TO_YCC)
_MID_GREY = 0.12  # in linear light


def photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB `scene` as a random camera would record it with noise, and without."""
    height, width = scene.shape[:2]
    resized = rng.random() < 0.12
    if resized:  # the camera works at another size, so that its noise is enlarged or reduced with the picture
        scale = log_uniform(rng, 1.1, 3.2) if rng.random() < 0.7 else rng.uniform(0.55, 0.95)
        scene = resize(scene, max(8, round(height / scale)), max(8, round(width / scale))).clip(0, 1)

    in_camera = rng.random() < 0.84
    pair = _camera_jpeg(scene, rng) if in_camera else _developed_raw(scene, rng)
    if rng.random() < 0.2:
        radius, amount = rng.uniform(0.6, 1.5), rng.uniform(0.2, 1)
        pair = [picture + amount * (picture - _blur(picture, radius)) for picture in pair]
    pair = _saved(pair, rng, jpeg=rng.random() < (0.7 if in_camera else 0.25))

    if resized:
        method = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)[rng.integers(3)]
        pair = _saved([resize(each.clip(0, 1), height, width, method) for each in pair], rng, jpeg=rng.random() < 0.45)
    return pair[0], pair[1].clip(0, 1)


def raw_photograph(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB `scene` as a small sensor's raw file, given the plainest development, with noise and without."""
    noisy, clean = _saved(_developed_raw(scene, rng, plain=True), rng, jpeg=False)
    return noisy, clean


def doubt(side: int, rng: np.random.Generator) -> np.ndarray:
    """How a square of the true scene differs from all that one of a camera's pictures can tell of it.

    Flicker and black-level drift look like the scene, and the faintest texture has been smoothed away for good.
    """
    drift = resize(rng.standard_normal((2, 2, 3), dtype=np.float32), side, side, cv2.INTER_LINEAR)
    drift = cv2.transform(drift * np.array([1, 0.55, 0.55], np.float32), FROM_YCC) * log_uniform(rng, 0.6, 2)
    erased = _unit(_blur(rng.standard_normal((side, side), dtype=np.float32), rng.uniform(0.4, 0.8)))
    return (drift + log_uniform(rng, 0.9, 1.8) * erased[..., None]) / 255


def resize(picture: np.ndarray, height: int, width: int, enlarging: int = cv2.INTER_CUBIC) -> np.ndarray:
    method = cv2.INTER_AREA if height < picture.shape[0] else enlarging
    return cv2.resize(picture, (width, height), interpolation=method).reshape(height, width, -1)


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _low_pass(values: np.ndarray, sigma: float) -> np.ndarray:
    """Flatter than a blur up to its cut-off and steeper beyond, as the spectra of camera noise are."""
    once = _blur(values, sigma)
    return 2 * once - _blur(once, sigma)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values * values))) + 1e-9


def _unit(values: np.ndarray) -> np.ndarray:
    return values / _rms(values)


def _developed_raw(scene: np.ndarray, rng: np.random.Generator, plain: bool = False) -> list[np.ndarray]:
    """No noise reduction: the noise is fine, colourful, and biased where it clips."""
    toe = None if plain or rng.random() < 0.5 else log_uniform(rng, 1e-3, 1e-2)
    sensor = Sensor.draw(rng, toe, "gradient-corrected" if plain else None)
    shot = log_uniform(rng, 3e-4, 2e-2) if plain else log_uniform(rng, 5e-5, 1.5e-2)
    frame = sensor.capture(scene)
    noisy = expose(frame, shot, shot**2 * log_uniform(rng, 0.2, 6 if plain else 12), rng)
    return [sensor.develop(noisy), sensor.develop(frame)]


def _camera_jpeg(scene: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """What in-camera noise reduction leaves: soft grain and colour blotches, with no bias."""
    raw = _toned_noise(scene, rng)
    clean = cv2.transform(scene, _TO_YCC)  # cameras demosaic far better than `develop` does
    clean[..., 1:] = _blur(clean[..., 1:], rng.uniform(0.8, 2.7))  # their colour is softer than their brightness

    luma, chroma = raw[..., 0].copy(), raw[..., 1:].copy()
    grain, blotches = _unit(_reduce_luma(luma, rng)), _unit(_reduce_chroma(chroma, rng))
    if rng.random() < 0.85:  # edge-preserving filters leave more noise, and finer, beside edges
        edges = _blur(abs(clean[..., 0] - _blur(clean[..., 0], 1.5)), rng.uniform(1, 2.5))
        edges /= edges + log_uniform(rng, 0.005, 0.03)
        grain += log_uniform(rng, 0.4, 3) * edges * _unit(_blur(luma, rng.uniform(0.4, 0.8)))
        blotches += log_uniform(rng, 0.3, 2) * edges[..., None] * _unit(_low_pass(chroma, rng.uniform(1.3, 2.2)))

    # How much a camera removes is its maker's taste, so the levels are drawn, not derived.
    spread = 0.4 if rng.random() < 0.8 else 0.8
    level = float(np.clip(rng.lognormal(np.log(3.5), spread), 0.8, 20) * np.clip(_rms(luma), 0.3, 1.6)) / 255
    colourful = log_uniform(rng, 0.3, 1.05)
    noise = level * np.dstack([grain / _rms(grain) ** 0.5, blotches * (colourful / _rms(blotches) ** 0.5)])
    if rng.random() < 0.55:  # demosaicing and sharpening answer differently at each shot of a sharp detail
        sharpness = _blur(abs(clean[..., 0] - _blur(clean[..., 0], 1)), 1)[..., None]
        ragged = np.dstack([_unit(_low_pass(luma, 0.5)), 0.7 * _unit(_low_pass(chroma, 1.3))])
        noise += rng.uniform(0, 0.9) * sharpness * ragged

    clean = cv2.transform(clean, FROM_YCC).clip(0, 1)
    room = (np.minimum(clean, 1 - clean) / (2.5 * level) + 0.25).clip(max=1)  # so that clipping adds no bias
    return [clean + room * cv2.transform(noise, FROM_YCC), clean]


def _toned_noise(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sensor's noise after an S-shaped tone curve, in YCbCr. Its luma is near 1 at mid-grey, less elsewhere."""
    sensor = Sensor.draw(rng, toe=log_uniform(rng, 0.01, 0.15))
    shot = log_uniform(rng, 2e-4, 4e-3)
    frame = sensor.capture(scene)
    exposed = expose(frame, shot, shot**2 * log_uniform(rng, 0.2, 5), rng)
    # The difference of two opposite exposures keeps the noise's shape and cancels its bias.
    noise = sensor.develop(exposed) - sensor.develop(2 * frame - exposed)
    knee, slope_at_white = rng.uniform(0.2, 0.5), rng.uniform(0.2, 0.8)
    noise *= slope_at_white ** ((scene - knee).clip(0) / (1 - knee))
    at_grey = np.ptp(sensor.shown(_MID_GREY + (shot * _MID_GREY) ** 0.5 * np.array([[0.8, -0.8]], np.float32)))
    return cv2.transform(noise / at_grey, _TO_YCC)


def _reduce_luma(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    steep = rng.random() < 0.7
    grain = _low_pass(noise, rng.uniform(0.55, 1)) if steep else _blur(noise, rng.uniform(0.35, 1.05))
    if rng.random() < 0.45:  # filters of small reach leave the coarse part behind
        grain += rng.uniform(0, 0.5 if steep else 1.2) * _blur(noise, rng.uniform(1.2, 3.5))
    if rng.random() < 0.3:  # coring: weak grain goes, specks stay
        threshold = rng.uniform(0.3, 1.5) * _rms(grain)
        grain -= rng.uniform(0.3, 0.8) * grain.clip(-threshold, threshold)
    return grain


def _reduce_chroma(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.7:
        return _low_pass(noise, log_uniform(rng, 1.8, 4.5))
    spread = log_uniform(rng, 0.9, 3.6)
    return _blur(noise, spread) + rng.uniform(0, 0.6) ** 2 * _blur(noise, spread / 2.5)


def _saved(pair: list[np.ndarray], rng: np.random.Generator, *, jpeg: bool) -> list[np.ndarray]:
    """The noisy and the clean picture after the first's trip through an 8-bit file."""
    noisy, clean = pair
    if not jpeg:
        return [np.rint(noisy.clip(0, 1) * 255) / 255, clean]
    if rng.random() < 0.5:  # as a camera saves it
        return [compressed(noisy, int(rng.integers(86, 100)), (444, 422, 420)[rng.integers(3)]), clean]
    # As editors and websites save it; 75 is libjpeg's default. What that does to the scene itself is not noise.
    quality = int(rng.integers(60, 88)) if rng.random() < 0.6 else 75
    return [compressed(picture, quality, 420) for picture in pair]


def compressed(picture: np.ndarray, quality: int, sampling: int) -> np.ndarray:
    levels = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(levels, cv2.COLOR_RGB2BGR), options)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)).astype(np.float32) / 255
