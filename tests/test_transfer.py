import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import clean, load, noisy, psnr, save
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

import ungrain
from ungrain import files, transference
from ungrain.noise.field import Field


def added(result, picture):
    return result.astype(float) - picture


def correlations(noise):
    """With the next pixel down, the next across, the one down and across, and between red and green."""
    pairs = [(noise[1:], noise[:-1]), (noise[:, 1:], noise[:, :-1]), (noise[1:, 1:], noise[:-1, :-1])]
    return [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in [*pairs, (noise[..., 0], noise[..., 1])]]


def grainy_sky():
    """A smooth picture whose noise is drawn out across, partly grey, and stronger in the light; and that noise."""
    rng = np.random.default_rng(0)
    sky = np.linspace(40, 210, 256)[:, None, None] * np.ones((256, 256, 3))
    noise = gaussian_filter(rng.normal(size=(256, 256, 3)) + rng.normal(size=(256, 256, 1)), (0.4, 1.1, 0))
    noise *= (3 + sky / 30) / noise.std()
    return sky, (sky + noise).round().astype("u1"), noise


@pytest.mark.parametrize("sigma", [5, 15, 50])
@pytest.mark.parametrize("kind", ["8 bits", "16 bits", "float", "grey"])
def test_the_level_asked_is_delivered_and_the_content_stays(sigma, kind):
    scale = {"16 bits": 257, "float": 1 / 255}.get(kind, 1)
    picture = (
        clean()[..., 1] if kind == "grey" else (clean() * float(scale)).astype({1: "u1", 257: "u2"}.get(scale, "f4"))
    )
    result = ungrain.transfer(picture, sigma=sigma * scale)
    noise = added(result, picture) / scale
    assert (result.shape, result.dtype) == (picture.shape, picture.dtype)
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(sigma, rel=0.1)
    detail = picture - gaussian_filter(picture.astype(float), 1.5, axes=(0, 1))
    for change in (detail, *np.gradient(picture.astype(float), axis=(0, 1))):  # what a blur or a shift would add
        assert abs(np.corrcoef(noise.ravel(), change.ravel())[0, 1]) < 0.1


def test_level_zero_denoises_and_a_noisy_picture_loses_its_own_noise():
    assert psnr(ungrain.transfer(noisy(sigma=20), sigma=0), clean()) > psnr(noisy(sigma=20), clean()) + 8
    assert added(ungrain.transfer(noisy(sigma=30), sigma=15), clean()).std() < 18


@pytest.mark.parametrize("shape", [(128, 160), (16, 20)])
def test_a_map_sets_the_level(shape):
    levels = np.full(shape, 6.0)
    levels[:, shape[1] // 2 :] = 24
    noise = added(ungrain.transfer(clean(), sigma=levels), clean())
    assert [noise[:, :72].std(), noise[:, 88:].std()] == pytest.approx([6, 24], rel=0.1)


def test_like_gives_the_level_its_brightness_dependence_the_grain_and_the_colour():
    sky, like, real = grainy_sky()
    picture = sky[::-1].round().astype("u1")
    noise = added(ungrain.transfer(picture, like=like), picture)[::-1]
    for part in (slice(80), slice(-80, None)):
        assert noise[part].std() == pytest.approx(real[part].std(), rel=0.15)
    assert correlations(noise) == pytest.approx(correlations(real), abs=0.1)


def test_grey_and_colour_may_be_mixed():
    sky, like, real = grainy_sky()
    picture = sky.round().astype("u1")
    assert added(ungrain.transfer(picture[..., 0], like=like), picture[..., 0]).std() > 0.6 * real.std()
    assert correlations(added(ungrain.transfer(picture, like=like[..., 0]), picture))[3] > 0.9


@pytest.mark.parametrize(("dtype", "value"), [("u2", 1000), ("i2", 0)])
def test_a_guessed_range_clips_nothing(dtype, value):
    result = ungrain.transfer(np.full((96, 96), value, dtype), sigma=30)
    assert (result.mean(), result.std()) == pytest.approx((value, 30), abs=2)


def test_a_blank_picture_has_no_noise_to_give():
    assert psnr(ungrain.transfer(clean(), like=np.full((80, 80, 3), 9, "u1")), clean()) > 40


def test_the_seed_and_the_picture_decide_the_noise():
    first, again, other = (ungrain.transfer(clean(), sigma=10, seed=seed) for seed in (1, 1, 2))
    turned = ungrain.transfer(clean()[::-1], sigma=10, seed=1)
    np.testing.assert_array_equal(first, again)
    for noise in (added(other, clean()), added(turned, clean()[::-1])):
        assert abs(np.corrcoef(added(first, clean()).ravel(), noise.ravel())[0, 1]) < 0.1


@given(*[st.integers(0, 150)] * 2, *[st.integers(1, 140)] * 2, st.booleans())
def test_the_field_does_not_depend_on_the_tile(top, left, height, width, shaped):
    kernel = np.random.default_rng(0).normal(0, 0.1, (8, 8, 1, 1)).astype("f4") if shaped else None
    field, place = Field((3,), lambda *_: np.float32(1), kernel), np.s_[top : top + height, left : left + width]
    blank = np.zeros((290, 290, 1), "f4")
    np.testing.assert_allclose(field(place, blank[place]), field(np.s_[0:290, 0:290], blank)[place], atol=1e-4)


def test_tiles_agree_with_the_whole_picture():
    whole, tiled = (ungrain.Denoiser("ntgan", threads=1) for _ in range(2))
    tiled.model.card = dataclasses.replace(tiled.model.card, tile_pixels=1)
    wanted = transference.measure(whole, grainy_sky()[1])
    first, second = (transference.render(each, noisy(499, 521), wanted, 0, None) for each in (whole, tiled))
    assert abs(added(first, second)).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_agree_with_pillows(orientation):
    image = Image.fromarray(clean(4, 6))
    image.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(files.turned(clean(4, 6), orientation, 1), upright)
    np.testing.assert_array_equal(files.turned(upright, 1, orientation), clean(4, 6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either like or sigma"),
        ({"sigma": 25}, "from 0 to 1,"),
        ({"sigma": -1}, "sigma must be"),
        ({"sigma": np.nan}, "sigma must be"),
        ({"sigma": 0.1, "seed": -1}, "seed"),
        ({"sigma": 0.1, "model": "photo"}, "only denoises"),
        ({"like": np.zeros((20, 20))}, "64 pixels or more"),
    ],
)
def test_bad_arguments_get_a_clear_error(options, message):
    with pytest.raises(ungrain.UngrainError, match=message):
        ungrain.transfer(clean() / 255, **options)


def test_the_command_gives_what_the_function_does_and_its_output_can_be_denoised(command):
    save(Path("in/a.png"), clean())
    save(Path("like.png"), grainy_sky()[1])
    assert command("transfer", "in", "-o", "out", "--like", "like.png", "--seed", 4)[:2] == (0, "out/a.png\n")
    np.testing.assert_array_equal(load("out/a.png"), ungrain.transfer(clean(), like=load("like.png"), seed=4))
    assert "already done" in command("transfer", "in", "-o", "out", "--like", "like.png", "--seed", 4)[2]
    assert "other settings (seed)" in command("transfer", "in", "-o", "out", "--like", "like.png")[2]
    assert json.loads(command("denoise", "out/a.png", "--json")[1])["status"] == "denoised"
    assert command("transfer", "out/a.denoised.png", "-o", "again.png", "--sigma", 8)[0] == 0
    assert added(load("again.png"), load("out/a.denoised.png")).std() == pytest.approx(8, rel=0.1)
    assert (
        "where the noise comes from"
        in command("transfer", "in/a.png", "-o", "like.png", "--like", "like.png", "--overwrite")[2]
    )


def test_a_noise_map_file_sets_the_level_whatever_its_units(command):
    save(Path("a.png"), clean())
    save(Path("deep.png"), noisy()[..., 1].astype("u2") * 257)
    command("denoise", "deep.png", "--noise-map")
    assert command("transfer", "a.png", "-o", "b.png", "--sigma", "deep.denoised.png.sigma.tif")[0] == 0
    assert added(load("b.png"), clean()).std() == pytest.approx(12, rel=0.2)
    status, _, errors = command("transfer", "a.png", "-o", "c.png", "--sigma", "deep.denoised.png.sigma.png")
    assert status == 2 and ".tif beside it" in errors
