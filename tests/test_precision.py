"""Reduced precision, and graphs that are compiled for one shape of tile."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import clean, noisy, psnr, save

import ungrain
from ungrain import denoiser as denoising
from ungrain.model import Model
from ungrain.runtime import cpu, int8


@pytest.fixture(scope="module", params=["photo", "photo-fast"])
def name(request):
    return request.param


@given(st.integers(0, 10**6))
def test_rounded_kernels_keep_their_sums(seed):
    weights = np.random.default_rng(seed).normal(size=(4, 5, 3, 3)).astype("f4")
    whole, unit = int8.rounded(weights)
    assert abs(whole - weights / unit).max() <= 1.001
    assert abs((whole - weights / unit).sum((2, 3))).max() <= 0.501


@pytest.mark.skipif(not cpu.has_bfloat16(), reason="this CPU has no bf16")
def test_bfloat16_is_within_a_level_of_float32():
    exact, reduced = (ungrain.Denoiser(precision=kind).denoise(noisy()) for kind in ("float32", "bfloat16"))
    assert abs(exact.astype(int) - reduced).max() <= 1


def test_int8_is_close_to_float32(name):
    picture = noisy(sigma=15)
    exact, whole = (ungrain.Denoiser(name, precision=kind).denoise(picture) for kind in ("float32", "int8"))
    assert 0 < abs(exact.astype(int) - whole).max() <= 8
    assert psnr(whole, clean()) > psnr(exact, clean()) - 0.15


def test_int8_clips_nothing_in_the_harshest_picture(name):
    picture = np.random.default_rng(0).choice(np.array([0, 255], "u1"), (24, 24, 3)).repeat(4, 0).repeat(4, 1)
    exact, whole = (ungrain.Denoiser(name, precision=kind).denoise(picture) for kind in ("float32", "int8"))
    assert abs(exact.astype(int) - whole).max() <= 12


def test_int8_tiles_agree_with_the_whole_picture(name):
    picture, denoiser = noisy(499, 521), ungrain.Denoiser(name, precision="int8", threads=1)
    whole, shares = denoiser.denoise(picture), []
    denoiser.model.card = dataclasses.replace(denoiser.model.card, tile_pixels=1)
    assert abs(whole.astype(int) - denoiser.denoise(picture, progress=shares.append)).max() <= 1 < len(shares)


def test_only_8_bit_pictures_take_int8(monkeypatch):
    monkeypatch.setattr(cpu, "gains_by_int8", lambda: True)
    assert [Model("photo").uses_int8(np.dtype(kind)) for kind in ("u1", "u2", "f4")] == [True, False, False]
    assert not Model("photo", precision="float32").uses_int8(np.dtype("u1"))


def test_a_model_without_ranges_runs_as_it_would_have():
    grey = noisy()[..., 1]
    np.testing.assert_array_equal(ungrain.Denoiser(precision="int8").denoise(grey), ungrain.denoise(grey))


def test_quality_holds_without_vnni(tmp_path):
    np.save(tmp_path / "in.npy", picture := noisy(sigma=15))
    script = "import numpy, ungrain; numpy.save('out.npy', ungrain.denoise(numpy.load('in.npy')))"
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True
    )
    exact = ungrain.Denoiser(precision="float32").denoise(picture)
    found = np.load(tmp_path / "out.npy")
    assert (found != exact).mean() > 0.05 and psnr(found, clean()) > psnr(exact, clean()) - 0.15


@pytest.mark.parametrize("precision", ["auto", "float32", "int8"])
@pytest.mark.parametrize("model", ["photo", "mono"])
def test_compiling_for_one_shape_changes_no_result(monkeypatch, model, precision):
    denoiser = ungrain.Denoiser(model, precision=precision)
    pictures = [noisy(), noisy(61, 90), noisy()]
    usual = [denoiser.run(picture) for picture in pictures]
    monkeypatch.setattr(denoising, "_WORTH_COMPILING", 0)
    for picture, expected in zip(pictures, usual, strict=True):
        found = denoiser.run(picture)
        assert abs(found.image.astype(int) - expected.image).max() <= 2
        np.testing.assert_allclose(found.sigma, expected.sigma, rtol=0.15)


def test_an_output_of_another_precision_is_not_done(command, tmp_path):
    save(tmp_path / "a.png", noisy())
    assert command("denoise", "a.png", "--precision", "int8")[0] == 0
    assert "other settings (precision)" in command("denoise", "a.png")[2]
