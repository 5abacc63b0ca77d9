"""Scores of a picture against its reference. Both are HWC in 0..1."""

import numpy as np

SSIM_CONVENTION = "SSIM as in Wang et al. (2004): an 11x11 Gaussian window of sigma 1.5, each channel, then their mean"
MOST_PSNR = 100.0  # stands for identical pictures, so that means stay finite
_TAPS = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
_TAPS /= _TAPS.sum()
_ROWS = 64  # at a time: it keeps SSIM's arrays in the cache, and its memory small


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    error = np.square(picture - reference).mean(dtype=np.float64)
    return float(-10 * np.log10(max(error, 10 ** (-MOST_PSNR / 10))))


def ssim(picture: np.ndarray, reference: np.ndarray) -> float | None:
    """None for a picture that is smaller than the window."""
    height, width, channels = picture.shape
    edge = len(_TAPS) - 1
    if min(height, width) <= edge:
        return None
    total = 0.0
    for top in range(0, height - edge, _ROWS):
        a, b = (p[top : top + _ROWS + edge].astype(np.float64) for p in (picture, reference))
        mean_a, mean_b, squares, product = (_windowed(values) for values in (a, b, a * a + b * b, a * b))
        means, mean_squares = mean_a * mean_b, mean_a**2 + mean_b**2
        brightness = (2 * means + 0.01**2) / (mean_squares + 0.01**2)
        total += (brightness * (2 * (product - means) + 0.03**2) / (squares - mean_squares + 0.03**2)).sum()
    return float(total / ((height - edge) * (width - edge) * channels))


def _windowed(values: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        values = np.einsum("hwck,k->hwc", np.lib.stride_tricks.sliding_window_view(values, len(_TAPS), axis), _TAPS)
    return values
