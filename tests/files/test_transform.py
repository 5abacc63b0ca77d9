import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from files.support import blur, error, identity, process, scene
from hypothesis import given, settings
from hypothesis import strategies as st

from ungrain import files
from ungrain.files import Frame, Metadata, Picture, transforming

LINEAR = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.329, 1), primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1), gamma=1.0
)
# The number of channels and the meaning of each kind of frame that the denoiser cannot take as it is.
KINDS = {
    "cmyk": (4, {"colour": "cmyk", "negative": True}),
    "cmyk with alpha": (5, {"colour": "cmyk", "negative": True, "alpha": 4}),
    "lab": (3, {"colour": "lab"}),
    "icclab": (3, {"colour": "icclab"}),
    "ycbcr": (3, {"colour": "ycbcr"}),
    "premultiplied": (4, {"colour": "rgb", "alpha": 3, "premultiplied": True}),
    "min-is-white": (1, {"colour": "grey", "negative": True}),
    "keyed": (3, {"colour": "rgb", "key": (0, 0, 0)}),
    "linear": (3, {"colour": "rgb", "metadata": Metadata(icc=LINEAR)}),
    "late alpha": (5, {"colour": "rgb", "alpha": 4}),
    "spectral": (7, {"colour": "rgb"}),
}


def run(pixels, denoise, **meaning):
    return files.transform(Picture("TIFF", [Frame(pixels, **meaning)]), denoise).frames[0].pixels


def shown(pixels, **meaning):
    """What the denoiser is given first."""
    calls = []
    run(pixels, lambda pixels, white: calls.append(pixels / (white or 1)) or pixels, **meaning)
    return calls[0]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(KINDS)), st.sampled_from(["u1", "u2", "u4", "i2", "f2", "f4", "f8"]), st.integers(0, 99))
def test_no_change_gives_back_any_values_exactly(kind, dtype, seed):
    channels, meaning = KINDS[kind]
    if meaning["colour"] in ("lab", "icclab", "ycbcr"):
        dtype = "u" + dtype[1]
    size = (1 + seed % 7, 1 + seed % 11, channels)
    data = np.random.default_rng(seed).bytes(int(np.prod(size)) * int(dtype[1]))
    pixels = np.frombuffer(data, dtype).reshape(size[:2] if channels == 1 else size)
    assert run(pixels, identity, **meaning).tobytes() == data


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"premultiplied"}))
def test_noise_goes_and_colours_stay(kind):
    channels, meaning = KINDS[kind]
    noisy, clean = (scene(channels, np.uint16, noise=noise) for noise in (0.02, 0))
    sign = np.array([0, 32768, 32768], np.uint16) if kind == "lab" else np.uint16(0)
    result = np.atleast_3d(run(noisy ^ sign, blur, **meaning) ^ sign)
    noisy, clean = np.atleast_3d(noisy, clean)
    for channel in range(channels):
        after, before, truth = result[..., channel], noisy[..., channel], clean[..., channel]
        if channel == meaning.get("alpha"):
            assert np.array_equal(after, before)
        else:
            assert error(after, truth) < 0.7 * error(before, truth)
            assert after.mean() == pytest.approx(before.mean(), rel=0.01)


def test_lab_and_ink_reach_the_denoiser_as_the_colours_they_are():
    red = np.full((2, 2, 3), (138, 81, 70), np.uint8)  # L 54.3, a 80.8, b 69.9 under D50.
    assert shown(red, colour="lab")[0, 0] == pytest.approx((1, 0, 0), abs=0.04)
    ink = np.full((2, 2, 4), (0, 255, 255, 0), np.uint8)
    assert shown(ink, colour="cmyk", negative=True)[0, 0].tolist() == [1, 0, 0]


@pytest.mark.parametrize(("extra", "premultiplied"), [("assocalpha", True), ("unassalpha", False)])
def test_alpha_edges_neither_darken_nor_bleed(tmp_path, extra, premultiplied):
    alpha = np.tile(np.repeat([0, 13107, 65535], 4), (8, 1))[..., None]
    colour = np.array([50000, 25000, 5000]) * (alpha / 65535 if premultiplied else alpha > 0)
    pixels = np.dstack([colour, alpha]).round().astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[extra])
    assert np.array_equal(tifffile.imread(process(tmp_path / "a.tif", blur)[0]), pixels)


def test_a_lone_unlabelled_channel_is_left_as_a_mask():
    result = run(scene(4), blur, colour="rgb")
    assert np.array_equal(result, blur(scene(4), white=None))


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 4095), (np.float32, 1e6), (np.float32, 1e-6)])
def test_units_come_from_the_values(dtype, white):
    pixels = scene(3, dtype, white)
    assert np.array_equal(shown(pixels, colour="rgb"), pixels)  # No curve and no stated white: the denoiser finds it.
    assert 0.8 < np.quantile(1 - shown(scene(4, dtype, white), colour="cmyk", negative=True), 0.998) <= 1


@pytest.mark.parametrize("icc", [LINEAR, b""], ids=["tagged", "untagged"])
def test_hdr_is_brought_into_range_and_keeps_its_brightness(icc):
    pixels = np.random.default_rng(0).normal(0.1, 0.04, (80, 80, 3)).astype(np.float32)
    pixels[:10] = 500
    pixels[40, 40] = np.nan, np.inf, 0.1
    meaning = {"colour": "rgb", "metadata": Metadata(icc=icc)}
    given = shown(pixels, **meaning)[:30]
    assert given.max() == pytest.approx(1)
    assert np.median(given) > 0.15
    result = run(pixels, blur, **meaning)
    assert result[45:].mean() == pytest.approx(pixels[45:].mean(), rel=0.015)
    assert result[45:].std() < 0.5 * pixels[45:].std()
    assert result[:2] == pytest.approx(500, rel=1e-3)
    assert np.array_equal(np.isfinite(result), np.isfinite(pixels))


def test_blocks_leave_no_seams(monkeypatch):
    whole = run(scene(4), blur, colour="cmyk")
    monkeypatch.setattr(transforming, "_BLOCK", 16)
    monkeypatch.setattr(transforming, "_MARGIN", 2)
    assert np.array_equal(run(scene(4), blur, colour="cmyk"), whole)


def test_mapping_makes_no_float_copy_of_the_picture(monkeypatch):
    monkeypatch.setattr(transforming, "_BLOCK", 100)
    monkeypatch.setattr(transforming, "_MARGIN", 2)
    pixels = np.zeros((1000, 1000, 4), np.uint8)
    tracemalloc.start()
    run(pixels, identity, colour="cmyk")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * pixels.nbytes
