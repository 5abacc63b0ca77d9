import re
from pathlib import Path

import numpy as np
import pytest
from pictures import clean, load, psnr, save

import ungrain
from ungrain import pixels
from ungrain.model import Model, bundled
from ungrain.noise import flats, profile
from ungrain.training import loop
from ungrain.training.harvest import Harvest


def banding(shape, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 10, (shape[0], 1, 1)) + rng.normal(0, 3, shape)


def banded(picture, seed):
    return (picture + banding(picture.shape, seed)).round().clip(0, 255).astype("u1")


def landscape():
    """Sky above, detail below."""
    return np.vstack([np.linspace([90, 120, 170], [150, 170, 200], 192)[:, None].repeat(320, 1), clean(192, 320)])


@pytest.fixture
def folder(tmp_path):
    for seed in range(2):
        save(tmp_path / f"noisy/{seed}.png", banded(landscape(), seed))
    return tmp_path / "noisy"


def test_flat_patches_hold_the_noise_and_not_the_scene():
    parts = flats.blocks(banded(landscape(), 0), pixels.Range(0, 255), most=9)
    found = flats.purest(flats.find(parts, 64))
    assert len(found.noise) > 20
    assert 255 * found.noise.std() == pytest.approx(banding((384, 320, 3), 0).std(), rel=0.1)
    assert 255 * np.diff(found.noise, axis=2).std() == pytest.approx(3 * 2**0.5, rel=0.1)


def test_rephased_noise_is_new_but_has_the_same_spectrum():
    noise = banding((64, 64, 3), 0).astype("f4")
    other = profile.rephased(noise, np.random.default_rng(1))
    np.testing.assert_allclose(*(abs(np.fft.fft2(n, axes=(0, 1))) for n in (noise, other)), rtol=1e-2, atol=0.1)
    assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.4


def test_harvested_pairs_keep_the_noises_direction(folder):
    harvest, rng = Harvest(folder, 64), np.random.default_rng(0)
    for _ in range(20):
        noise = np.subtract(*harvest.pair(rng, held_out=False))
        assert np.diff(noise, axis=0).std() > 2 * np.diff(noise, axis=1).std()


def test_a_new_noise_is_learned(folder, command, monkeypatch):
    monkeypatch.setattr(loop, "_share_done", lambda _, progress: progress.step / 80)  # so that speed does not matter
    status, output, errors = command("adapt", "noisy", "-o", "mine.onnx")
    assert (status, output) == (0, "mine.onnx\n") and re.search(r"correlation: 0\.[89]\d across", errors)
    unseen = banded(clean(200, 200), 9)
    result = ungrain.Denoiser("mine.onnx").run(unseen)
    assert psnr(result.image, clean(200, 200)) > psnr(ungrain.denoise(unseen), clean(200, 200)) + 2
    assert np.median(result.sigma) == pytest.approx(10.4, rel=0.25)
    assert Model("mine.onnx").card.network == Model("photo").card.network
    assert str(folder) not in Model("mine.onnx").card.to_json() and load("mine.onnx.png").ndim == 3
    assert "already exists" in command("adapt", "noisy", "-o", "mine.onnx")[2]


def test_a_small_gain_leaves_the_weights_as_they_were(tmp_path, command, monkeypatch):
    save(Path("grey.png"), banded(landscape(), 0)[..., 1])
    monkeypatch.setattr(loop, "_share_done", lambda _, progress: progress.step / 2)
    assert "too little to trust" in command("adapt", "grey.png", "-o", "mine.onnx")[2]
    assert Path("mine.onnx").read_bytes() in [path.read_bytes() for path in bundled().values()]


@pytest.mark.parametrize(
    ("picture", "message"),
    [(banded(clean(40, 40), 0), "0 flat, noisy areas"), (landscape().round().astype("u1"), "Too little to learn")],
)
def test_too_little_to_learn_from_is_said_and_does_no_harm(command, picture, message):
    save(Path("noisy/a.png"), picture)
    status, _, errors = command("adapt", "noisy", "-o", "mine.onnx")
    assert status == 0 and message in errors
    assert Path("mine.onnx").read_bytes() == bundled()["photo"].read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [("missing", "-o", "m.onnx"), (".", "-o", "m.onnx"), (".", "-o", "m.png"), (".", "-o", "m.onnx", "--minutes", 0)],
)
def test_bad_usage_exits_with_2(command, arguments):
    assert command("adapt", *arguments)[0] == 2
