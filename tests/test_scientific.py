"""One channel in any units, and stacks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import clean, noisy, psnr
from scipy.ndimage import gaussian_filter

import ungrain
from ungrain import scaling


def cells(seed=0, peak=30):
    """Photon counts, and their mean."""
    light = 2 + peak * (clean()[..., 1] / 255) ** 3
    return np.random.default_rng(seed).poisson(light).astype("f8"), light


def stars(fluxes, background, width=1.5):
    """A grid of stars 32 pixels apart, with no noise."""
    field = np.zeros((32 * len(fluxes), 32 * len(fluxes[0])))
    field[16::32, 16::32] = fluxes
    return background + gaussian_filter(field, width, truncate=6)


def photometry(picture):
    """Each star's sum over 13 x 13 pixels."""
    return picture.reshape(-1, 32, picture.shape[1] // 32, 32)[:, 10:23, :, 10:23].sum((1, 3), dtype="f8")


def test_photon_noise_is_removed():
    counts, light = cells()
    assert psnr(ungrain.denoise(counts), light) > psnr(counts, light) + 8


@given(st.floats(-30, 30), st.floats(-1e3, 1e3))
def test_gain_and_pedestal_do_not_matter(denoiser, exponent, pedestal):
    counts, gain = cells()[0][:48, :48], 10**exponent
    plain, other = denoiser.run(counts), denoiser.run((counts + pedestal) * gain)
    np.testing.assert_allclose(other.image / gain - pedestal, plain.image, atol=0.15)
    np.testing.assert_allclose([other.sigma / gain, other.error / gain], [plain.sigma, plain.error], rtol=0.07)


@pytest.mark.parametrize(
    ("dtype", "gain", "pedestal"), [("u2", 7, 30000), ("i2", 11, -900), ("f4", 1e-6, 0), ("u1", 3, 9)]
)
def test_any_dtype_does_as_well(dtype, gain, pedestal):
    counts, light = cells()
    result = ungrain.denoise((counts * gain + pedestal).astype(dtype))
    assert result.dtype == dtype
    assert psnr((result.astype(float) - pedestal) / gain, light) > psnr(ungrain.denoise(counts), light) - 0.1


@pytest.mark.parametrize("background", [3.4, 100])
@pytest.mark.parametrize("dtype", ["f4", "u4"])
def test_flux_and_background_are_kept(background, dtype):
    faint = 15 * np.sqrt(28 * background + 100)  # a signal-to-noise ratio of about 15
    light = stars(np.outer([*[faint] * 14, 10 * faint, 14e4 * background], np.ones(32)), background)
    counts = np.random.default_rng(0).poisson(light).astype(dtype)
    result, sky = ungrain.denoise(counts), light < 1.001 * background
    assert result[sky].mean() == pytest.approx(background, rel=0.02)
    assert result[sky].std() < 0.4 * counts[sky].std()
    found, true = (photometry(picture - np.float64(background)) for picture in (result, light))
    for rows in (slice(14), 14, 15):
        assert found[rows].sum() == pytest.approx(true[rows].sum(), rel=0.02)


@pytest.mark.parametrize("photons", [0.5, 5, 500])
def test_an_empty_field_stays_empty(photons):
    counts = np.random.default_rng(0).poisson(photons, (256, 256)).astype("f4")
    left = (ungrain.denoise(counts) - photons) / photons**0.5
    assert left.std() < 0.1 and abs(left).max() < 1


@pytest.mark.parametrize("value", [1e3, 1e7, -1e5, np.nan, np.inf])
def test_a_bad_pixel_stays_where_it_is(value):
    counts = cells()[0]
    spoiled = counts.copy()
    spoiled[60, 70] = value
    plain, result = ungrain.denoise(counts), ungrain.denoise(spoiled)
    np.testing.assert_allclose(result[60, 70], value, rtol=0.05)
    result[60, 70] = plain[60, 70]
    assert abs(result - plain).max() < 0.6 * np.sqrt(counts[55:65, 65:75].mean())


@pytest.mark.parametrize(("dtype", "gain"), [("u2", 1), ("f4", 1 / 65535), ("f4", 1e3)])
def test_linear_colour_from_a_telescope_does_as_well_as_grey(dtype, gain):
    light = stars([[300, 3e3, 5e5]] * 3, 200)[..., None] * [0.7, 1, 0.5]
    frame = ((np.random.default_rng(0).poisson(light) + 500) * gain).astype(dtype)
    planes = [ungrain.denoise(frame[..., channel]) for channel in range(3)]
    np.testing.assert_array_equal(ungrain.denoise(frame), np.dstack(planes))


@pytest.mark.parametrize("shade", [1, 0.15])
def test_a_deep_photograph_is_not_taken_for_a_telescopes(shade):
    picture = (noisy(sigma=8) * shade).round().astype("u2") * 257
    assert not scaling.is_faint(picture) and not scaling.are_unrelated(picture)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_every_named_channel_is_denoised_in_its_own_units(count, axis):
    turns = [np.s_[:, :], np.s_[::-1], np.s_[:, ::-1]] * 2
    channels = [(cells(seed)[0][turns[seed]] * 3**seed).astype("u2") for seed in range(count)]
    result = ungrain.denoise(np.stack(channels, axis), channel_axis=axis)
    for found, channel in zip(np.moveaxis(result, axis, 0), channels, strict=True):
        assert abs(found.astype(int) - ungrain.denoise(channel)).max() <= 0.01 * channel.max() + 1


@pytest.mark.parametrize(("shape", "axis"), [((5,), "auto"), ((2, 3), None), ((3,), None), ((2, 2), 1)])
def test_a_stack_of_any_dimension_is_denoised_plane_by_plane(denoiser, shape, axis):
    planes = [cells(seed)[0][:40, :56] for seed in range(np.prod(shape))]
    result = denoiser.run(np.reshape(planes, (*shape, 40, 56)), channel_axis=axis)
    assert result.image.shape == result.sigma.shape == (*shape, 40, 56)
    for found, plane in zip(result.image.reshape(-1, 40, 56), planes, strict=True):
        assert (found - denoiser.denoise(plane)).std() < 0.05 * (found - plane).std()


def test_a_colour_film_is_a_stack_too():
    film = np.stack([noisy(40, 56, seed=seed) for seed in range(2)])
    np.testing.assert_array_equal(ungrain.denoise(film)[1], ungrain.denoise(film[1]))


def test_the_scaling_does_not_flicker():
    stack = np.stack([cells()[0]] * 5)
    stack[2, :24, :24] += 15  # something passes through a corner
    result = ungrain.denoise(stack)
    np.testing.assert_array_equal(result[2, :, 130:], result[0, :, 130:])


@pytest.mark.parametrize("shape", [(3, 40, 40), (9, 3, 40, 40), (128, 128, 31)])
def test_an_ambiguous_shape_gets_a_message(shape):
    with pytest.raises(ungrain.UngrainError, match="channel_axis"):
        ungrain.denoise(np.zeros(shape))


def test_the_result_can_go_to_a_memory_map(tmp_path):
    stack = np.stack([cells(seed)[0][:40, :56] for seed in range(5)])
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", stack.dtype, stack.shape)
    assert ungrain.denoise(stack, out=out) is out
    np.testing.assert_array_equal(out, ungrain.denoise(stack))
    with pytest.raises(ungrain.UngrainError, match="another array"):
        ungrain.denoise(stack, out=stack)


@pytest.mark.parametrize(("sky", "fill", "width"), [(10_000, 0, 16), (1000, 0, 3), (100, -9999, 90)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_blank_border_changes_nothing(denoiser, sky, fill, width, channels):
    frame = np.random.default_rng(0).normal(sky, 5, (160, 160, *channels))
    frame[80, 120], frame[:, :width] = 60_000, fill
    result = denoiser.run(frame)
    assert (result.image[:, :width] == fill).all() and not result.sigma[:, :width].any()
    assert result.image[:60, width:].std() < 0.8 and np.median(result.sigma[:, width:]) == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize("photons", [0.05, 0.3, 2.4])
def test_whole_numbers_keep_their_mean_and_gain_no_fixed_pattern(photons):
    stack = np.random.default_rng(0).poisson(photons, (40, 96, 96)).astype("u2")
    result = ungrain.denoise(stack)
    assert result.mean() == pytest.approx(ungrain.denoise(stack.astype("f4")).mean(), rel=0.02)
    assert result.mean(0).std() < 1.05 * stack.mean(0).std()
