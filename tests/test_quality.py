"""Floors under the bundled models' scores on the development sets."""

import pytest
from pictures import SHARED, needs_shared

import ungrain
from ungrain.evaluation import scoring, sets

pytestmark = needs_shared


@pytest.mark.parametrize(
    ("model", "name", "noise", "floor", "sigma_error"),
    [
        ("photo", "cc15", None, 38.0, 0.2),
        ("photo", "polyu", None, 38.4, 0.2),
        ("photo", "sidd", None, 38.3, 0.2),
        ("photo", "cbsd68", "25", 30.7, 0.08),
        ("photo-fast", "cc15", None, 37.35, 0.2),
        ("photo-fast", "sidd", None, 37.2, 0.2),
        ("gaussian", "cbsd68", "case2", 28.35, 0.08),
    ],
)
def test_quality(model, name, noise, floor, sigma_error):
    noises = [noise] if noise else []
    (test_set,) = sets.open_sets(SHARED / "data/test" / name, clean=None, noises=noises, seed=0, seen_scenes=[])
    summary = scoring.score(ungrain.Denoiser(model), test_set).summary()
    assert summary["psnr"] >= floor
    assert summary["sigma_error"] <= sigma_error
    assert 0.84 <= summary["coverage90"] <= 0.96


@pytest.mark.parametrize(("name", "noises", "floor"), [("fmd", [], 33.0), ("bsd68", ["25"], 28.6)])
def test_quality_on_one_channel(denoiser, name, noises, floor):
    (test_set,) = sets.open_sets(SHARED / "data/test" / name, clean=None, noises=noises, seed=0, seen_scenes=[])
    assert scoring.score(denoiser, test_set).summary()["psnr"] >= floor
