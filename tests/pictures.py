"""Pictures that the tests make for themselves."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the data sets in ../shared are absent")


@cache
def _photograph():
    return np.array(Image.fromarray(data.astronaut()).resize((768, 768), Image.Resampling.BICUBIC))


def clean(height=128, width=160):
    return _photograph()[60 : 60 + height, 200 : 200 + width].copy()


def noisy(height=128, width=160, sigma=12, seed=0):
    picture = clean(height, width)
    return (picture + np.random.default_rng(seed).normal(0, sigma, picture.shape)).round().clip(0, 255).astype("u1")


def psnr(picture, reference, white=255):
    return 10 * np.log10(white**2 / np.mean((np.asarray(picture, float) - reference) ** 2))


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy(32, 40) if pixels is None else pixels).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.array(image)
