import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import clean

from ungrain.noise import camera, gaussian, grain, sensor
from ungrain.noise.sensor import Sensor

seeds = st.integers(0, 10**6).map(np.random.default_rng)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("case1", [40.646, 39.050, 43.083, 37.306]),
        ("case2", [45.081, 64.954, 24.050, 72.848]),
        ("case3", [46.793, 10.000, 43.859, 49.341]),
    ],
)
def test_the_papers_test_maps(case, expected):
    levels = 255 * gaussian.case_map(case, 256, 256)[..., 0]
    assert [levels.mean(), levels[0, 0], levels[128, 128], levels[64, 192]] == pytest.approx(expected, abs=1e-3)


@given(seeds)
def test_a_training_map_spans_at_least_five_levels_within_0_to_80(rng):
    levels = 255 * gaussian.bump_map(40, 56, 0, 75 / 255, rng)
    assert levels.shape == (40, 56, 1) and levels.min() >= 0 and levels.max() <= 80 and np.ptp(levels) > 4.99


def test_gaussian_noise_follows_its_map():
    sigma = gaussian.case_map("case2", 200, 300)
    noise = gaussian.add(np.zeros((200, 300, 3), "f4"), sigma, np.random.default_rng(0))
    assert np.std(noise / sigma) == pytest.approx(1, abs=0.01)


@given(seeds)
def test_a_sensor_without_noise_gives_a_flat_colour_back(rng):
    sensor = Sensor.draw(rng, toe=0.01)
    scene = np.broadcast_to(rng.uniform(0.2, 0.8, 3).astype("f4"), (12, 14, 3)).copy()
    np.testing.assert_allclose(sensor.develop(sensor.capture(scene)), scene, atol=2e-3)


@given(seeds)
def test_camera_noise_is_bounded_and_its_target_is_the_scene(rng):
    scene = (clean(48, 64) / 255).astype("f4")
    noisy, target = camera.photograph(scene, rng)
    for picture in (noisy, target):
        assert (picture.shape, picture.dtype) == (scene.shape, np.float32) and 0 <= picture.min() <= picture.max() <= 1
    assert abs(target - scene).mean() < 0.03 and abs(noisy - target).mean() > 1e-3


def test_camera_noise_is_correlated_and_mostly_unbiased():
    scene, rng = np.full((64, 64, 3), 0.3, "f4"), np.random.default_rng(0)
    noises = [np.subtract(*camera.photograph(scene, rng)).mean(2) for _ in range(40)]
    assert np.median([np.corrcoef(n[:, 1:].ravel(), n[:, :-1].ravel())[0, 1] for n in noises]) > 0.5
    assert abs(np.median([n.mean() for n in noises])) < 0.4 / 255


@given(seeds)
def test_gradient_corrected_demosaicing_gives_a_ramp_back(rng):
    rows, columns = np.mgrid[:12, :14]
    ramp = (rng.uniform(0.3, 0.6, 3) + rows[..., None] * rng.normal(0, 0.01, 3) + 0.01 * columns[..., None]).astype(
        "f4"
    )
    red_at = list(sensor.LAYOUTS)[rng.integers(4)]
    found = sensor.demosaic(sensor.mosaic(ramp, red_at), red_at, "gradient-corrected")
    np.testing.assert_allclose(found[2:-2, 2:-2], ramp[2:-2, 2:-2], atol=1e-5)


def test_raw_noise_is_fine_and_its_target_is_the_scene():
    scene, rng = np.full((64, 64, 3), 0.3, "f4"), np.random.default_rng(0)
    noisy, target = camera.raw_photograph(scene, rng)
    luma = (noisy - target).mean(2)
    np.testing.assert_allclose(target, scene, atol=1e-4)
    assert luma.std() > 1 / 255 and np.corrcoef(luma[:, 1:].ravel(), luma[:, :-1].ravel())[0, 1] < 0.5


@given(seeds)
def test_grain_is_bounded_and_there(rng):
    noisy, target = grain.photograph((clean(48, 48) / 255).astype("f4"), rng)
    assert noisy.shape == target.shape == (48, 48, 3) and 0 <= noisy.min() <= noisy.max() <= 1
    assert 1 < 255 * (noisy - target).std() < 90
