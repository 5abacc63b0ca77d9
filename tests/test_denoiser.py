import dataclasses
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pictures import clean, noisy, psnr
from PIL import Image

import ungrain
from ungrain.model import bundled

DTYPES = ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4", ">f4", "f8"]


@st.composite
def any_picture(draw):
    shape = draw(st.tuples(st.integers(1, 19), st.integers(1, 19)))
    channels = draw(st.sampled_from([(), (1,), (2,), (3,), (4,)]))
    return draw(arrays(draw(st.sampled_from(DTYPES)), shape + channels))


@pytest.fixture(scope="module", params=list(bundled()))
def each_model(request):
    return ungrain.Denoiser(request.param)


def test_noise_is_removed(each_model):
    assert psnr(each_model.denoise(noisy()), clean()) > psnr(noisy(), clean()) + 6


def test_grey_noise_is_removed():
    grey, reference = noisy()[..., 1], clean()[..., 1]
    assert psnr(ungrain.denoise(grey), reference) > psnr(grey, reference) + 4


def test_noise_that_was_enlarged_with_its_picture_is_removed():
    def enlarged(picture):
        return np.array(Image.fromarray(picture).resize((320, 256), Image.Resampling.BICUBIC))

    before, reference = enlarged(noisy()), enlarged(clean())
    assert psnr(ungrain.denoise(before), reference) > psnr(before, reference) + 4


@given(any_picture())
def test_any_picture_keeps_its_shape_type_alpha_and_finiteness(denoiser, picture):
    before = picture.copy()
    result = denoiser.run(picture)
    assert (result.image.shape, result.image.dtype) == (picture.shape, picture.dtype)
    assert result.sigma.shape == result.error.shape == picture.shape
    assert result.sigma.dtype == result.error.dtype == np.float32
    np.testing.assert_array_equal(picture, before)
    np.testing.assert_array_equal(np.isfinite(result.image), np.isfinite(picture))
    if picture.ndim == 3 and picture.shape[2] % 2 == 0:
        np.testing.assert_array_equal(result.image[..., -1], picture[..., -1])


@given(any_picture())
def test_strength_zero_is_exact(denoiser, picture):
    assert denoiser.denoise(picture, strength=0).tobytes() == picture.tobytes()


def test_strength_and_chroma_are_shares_of_the_noise(denoiser):
    picture = (noisy() / 510 + 0.25).astype("f4")
    whole = picture - denoiser.denoise(picture)
    np.testing.assert_allclose(picture - denoiser.denoise(picture, strength=0.5), whole / 2, atol=1e-6)
    colour_only = picture - denoiser.denoise(picture, strength=0, chroma=1)
    brightness_only = picture - denoiser.denoise(picture, chroma=0)
    np.testing.assert_allclose(colour_only @ [0.299, 0.587, 0.114], 0, atol=1e-6)
    np.testing.assert_allclose(np.ptp(brightness_only, axis=2), 0, atol=1e-6)
    np.testing.assert_allclose(colour_only + brightness_only, whole, atol=1e-6)


@pytest.mark.parametrize("sigma", [4, 40])
def test_tiles_agree_with_the_whole_picture(each_model, sigma):
    picture = noisy(499, 521, sigma)
    whole, tiled = (ungrain.Denoiser(each_model.model.name, threads=1) for _ in range(2))
    tiled.model.card = dataclasses.replace(tiled.model.card, tile_pixels=1)
    shares = []
    difference = whole.denoise(picture).astype(int) - tiled.denoise(picture, progress=shares.append)
    assert len(shares) >= 4 and sum(shares) == pytest.approx(1)
    assert abs(difference).max() <= 1


@pytest.mark.parametrize("value", [0, 1, 77, 254, 255, (255, 0, 0), (3, 200, 120)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_flat_picture_stays_flat(each_model, value, dtype):
    picture = (np.full((45, 70, 3), value) * {"u1": 1, "u2": 257, "f4": 1 / 255}[dtype]).astype(dtype)
    np.testing.assert_array_equal(each_model.denoise(picture), picture)


@pytest.mark.parametrize("width", [256, 509, 2048])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_smooth_16_bit_ramp_does_not_band(each_model, width, axis):
    ramp = np.linspace([0, 65535, 9000], [65535, 0, 50000], width).round().astype("u2")
    picture = np.broadcast_to(ramp, (61, width, 3)).swapaxes(0, axis)
    assert abs(each_model.denoise(picture).astype(int) - picture).max() <= 64


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_pixel_spoils_no_neighbour(denoiser, bad):
    picture = (noisy() / 255).astype("f4")
    spoiled = picture.copy()
    spoiled[40, 50] = spoiled[80:100, 90:120] = spoiled[5, 5, 1] = bad
    result, good = denoiser.denoise(spoiled), np.isfinite(spoiled)
    np.testing.assert_array_equal(result[~good], spoiled[~good])
    reference = clean() / 255
    assert psnr(result[good], reference[good], 1) > psnr(denoiser.denoise(picture)[good], reference[good], 1) - 0.1
    assert abs(result - denoiser.denoise(picture))[38:43, 48:53][good[38:43, 48:53]].max() < 6 / 255


def test_colour_under_transparent_pixels_does_not_bleed(denoiser):
    first = np.dstack([noisy(), np.full((128, 160), 255, "u1")])
    first[30:90, 40:100] = 0
    second = first.copy()
    second[30:90, 40:100, :3] = (255, 0, 255)
    results, shown = [denoiser.denoise(first), denoiser.denoise(second)], first[..., 3] > 0
    np.testing.assert_array_equal(results[0][shown], results[1][shown])
    np.testing.assert_array_equal(results[1][~shown], second[~shown])


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("u2", 0, 65535),
        ("u2", 0, 4095),
        ("u2", 0, 1023),
        ("u4", 0, 16383),
        ("i2", -32768, 32767),
        ("f4", 0, 255),
        ("f4", 0, 1e-6),
        ("f4", 0, 3000.5),
        ("f8", 0, 1e30),
        ("f4", -1, 1),
    ],
)
def test_units_do_not_matter(denoiser, dtype, black, white):
    scaled = noisy() / 255 * (white - black) + black
    result = denoiser.denoise((scaled if dtype[0] == "f" else scaled.round()).astype(dtype))
    restored = (result.astype(float) - black) / (white - black) * 255
    assert abs(psnr(restored, clean()) - psnr(denoiser.denoise(noisy()), clean())) < 0.3


def test_twelve_bit_values_stay_twelve_bit(denoiser):
    assert denoiser.denoise((noisy(sigma=40) * (4095 / 255)).round().astype("u2")).max() <= 4095


def test_channels_may_come_first(denoiser):
    result = denoiser.run(noisy().transpose(2, 0, 1), channel_axis=0)
    np.testing.assert_array_equal(result.image.transpose(1, 2, 0), denoiser.run(noisy()).image)
    assert result.sigma.shape == (3, 128, 160)


@pytest.mark.parametrize("scale", [1 / 255, 1, 257])
def test_the_maps_are_right_and_in_the_input_units(each_model, scale):
    reference = clean() * 0.6 + 50
    picture = (reference + np.random.default_rng(0).normal(0, 15, reference.shape)) * scale
    result = each_model.run(picture.astype("f4") if scale < 1 else picture.round().astype("u1" if scale == 1 else "u2"))
    assert np.median(result.sigma) / scale == pytest.approx(15, rel=0.12)
    assert 0.82 < np.mean(abs(result.image - reference * scale) <= 1.645 * result.error) < 0.97


def test_noise_left_in_widens_the_error_bar(denoiser):
    result = denoiser.run(noisy(), strength=0.3)
    real = np.sqrt(np.mean((result.image - clean().astype(float)) ** 2))
    assert np.sqrt(np.mean(result.error**2)) == pytest.approx(real, rel=0.15)


def test_one_denoiser_serves_many_threads(denoiser):
    pictures = [noisy(40 + 9 * seed, 64, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for picture, result in zip(pictures, list(pool.map(denoiser.denoise, pictures)), strict=True):
            np.testing.assert_array_equal(result, denoiser.denoise(picture))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_gets_an_error_and_does_not_hang():
    ungrain.denoise(noisy())
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(ungrain.UngrainError, match="spawn"):
        pool.apply_async(ungrain.denoise, [noisy()]).get(20)


@pytest.mark.parametrize(
    ("picture", "options", "message"),
    [
        (np.zeros(5), {}, "shape"),
        (np.zeros((3, 20, 20)), {}, "channel_axis"),
        (np.zeros((0, 5)), {}, "empty"),
        (np.zeros((5, 5), bool), {}, "integers or floats"),
        ("photo.jpg", {}, "integers or floats"),
        (np.zeros((5, 5)), {"strength": 50}, "from 0 to 1"),
        (np.zeros((5, 5)), {"chroma": np.nan}, "from 0 to 1"),
        (np.zeros((5, 5)), {"white": 0}, "positive"),
        (np.zeros((5, 5)), {"model": "foto"}, "one of .*photo"),
    ],
)
def test_bad_arguments_get_a_clear_error(picture, options, message):
    with pytest.raises(ungrain.UngrainError, match=message):
        ungrain.denoise(picture, **options)


@pytest.mark.parametrize("model", ["photo", "photo-fast"])
def test_a_clean_graphic_is_left_nearly_alone(model):
    rng = np.random.default_rng(0)
    art = rng.integers(256, size=(6, 3), dtype="u1")[rng.integers(6, size=(16, 16))].repeat(6, 0).repeat(6, 1)
    assert psnr(ungrain.denoise(art, model=model), art) > 38


@pytest.mark.parametrize("model", ["photo", "photo-fast"])
def test_colourless_grain_on_a_sharp_picture_is_removed(model):
    picture = (clean() + np.random.default_rng(0).normal(0, 14, (*clean().shape[:2], 1))).round().clip(0, 255)
    picture = picture.astype("u1")
    assert psnr(ungrain.denoise(picture, model=model), clean()) > psnr(picture, clean()) + 4
