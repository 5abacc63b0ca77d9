import base64
import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from pictures import clean, noisy, psnr, save
from skimage import metrics as skimage_metrics

from ungrain import metrics
from ungrain.evaluation import published


def results():
    return json.loads(Path("r.json").read_text())["sets"]


def blocks(make, pictures):
    return np.array([[make(32, 32 * (block + 1))[:, -32:] for block in range(2)] for _ in range(pictures)])


def test_the_metrics_agree_with_scikit_image():
    a, b = noisy(150, 90) / 255, clean(150, 90) / 255
    options = {"channel_axis": 2, "data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    assert metrics.ssim(a, b) == pytest.approx(skimage_metrics.structural_similarity(a, b, **options))
    assert metrics.psnr(a, b) == pytest.approx(skimage_metrics.peak_signal_noise_ratio(b, a))
    assert metrics.ssim(a[:9], b[:9]) is None


def test_pairs_are_scored_and_names_stay_text(command, denoiser):
    name = "=1+<img src=x>"
    save(Path(f"set/noisy/{name}.png"), noisy())
    save(Path(f"set/clean/{name}.tif"), clean())
    status, output, _ = command("evaluate", "set", "--json", "r.json", "--csv", "r.csv", "--report", "r.html")
    expected = psnr(denoiser.run(noisy()).image, clean())
    assert status == 0 and f"{expected:.2f}" in output and "Gaussian window" in output
    assert results()[0]["psnr"] == pytest.approx(expected, abs=1e-3)
    assert next(csv.DictReader(Path("r.csv").read_text().splitlines()))["picture"] == f"'{name}.png"
    page = Path("r.html").read_text()
    assert "<img src=x>" not in page and "&lt;img src=x&gt;" in page and page.count("data:image/png") == 6
    assert command("evaluate", "set/noisy", "--clean", "set/clean")[1].split()[17:19] == output.split()[17:19]
    assert command("evaluate", "set", "--csv", "r.csv")[0] == 2


def test_the_papers_tables_are_seeded_and_stand_beside_the_published_ones(command):
    for number in range(5):
        save(Path(f"Set5/{number}.png"), clean(50, 70))
    arguments = ("evaluate", "Set5", "--model", "gaussian", "--noise", "paper")
    status, output, _ = command(*arguments, "--json", "r.json")
    assert status == 0 and "VDN 30.39" in output
    assert [row["noise"] for row in results()] == ["case1", "case2", "case3", "15", "25", "50"]
    assert all(row["psnr"] > row["input_psnr"] + 6 for row in results())
    assert command(*arguments)[1] == output != command(*arguments, "--seed", 1)[1]
    assert published.figures("Set5", "15", count=4) == {}


def test_sidd_validation_leaves_out_the_scenes_that_the_model_saw(command):
    scipy.io.savemat("ValidationNoisyBlocksSrgb.mat", {"ValidationNoisyBlocksSrgb": blocks(noisy, 15)})
    scipy.io.savemat("ValidationGtBlocksSrgb.mat", {"ValidationGtBlocksSrgb": blocks(clean, 15)})
    status, output, _ = command("evaluate", ".", "--json", "r.json")
    assert status == 0 and "scenes 1, 3 are left out" in output
    assert {row["picture"][:2] for row in results()[0]["pictures"]} == {"06", "07", "08", "09", "10"}
    assert " 30 " in command("evaluate", "ValidationNoisyBlocksSrgb.mat", "--model", "gaussian")[1]


def test_a_sidd_submission(command, denoiser):
    inputs = blocks(noisy, 2)
    scipy.io.savemat("BenchmarkNoisyBlocksSrgb.mat", {"BenchmarkNoisyBlocksSrgb": inputs})
    assert command("evaluate", "BenchmarkNoisyBlocksSrgb.mat", "--submission", "SubmitSrgb.csv")[0] == 0
    rows = list(csv.DictReader(Path("SubmitSrgb.csv").read_text().splitlines()))
    assert [row["ID"] for row in rows] == ["0", "1", "2", "3"]
    block = np.frombuffer(base64.b64decode(rows[1]["BLOCK"]), np.uint8).reshape(32, 32, 3)
    np.testing.assert_array_equal(block, denoiser.denoise(inputs[0, 1]))


def test_a_dnd_submission(command, denoiser):
    picture = (noisy() / 255).astype("f4")
    Path("dnd/images_srgb").mkdir(parents=True)
    with h5py.File("dnd/images_srgb/0001.mat", "w") as file:
        file["InoisySRGB"] = picture.T
    with h5py.File("dnd/info.mat", "w") as file:
        file["#refs#/a"] = np.array([[1.0, 1, 32, 32], [11, 51, 42, 90]]).T
        file.create_dataset("info/boundingboxes", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
    assert command("evaluate", "dnd", "--submission", "bundled")[0] == 0
    saved = scipy.io.loadmat("bundled/0001.mat")
    assert saved["Idenoised"].shape == (1, 2) and saved["eval_version"] == "1.0" and not saved["israw"]
    np.testing.assert_allclose(saved["Idenoised"][0, 1], denoiser.denoise(picture[10:42, 50:90]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent",), "does not exist"),
        (("plain",), "give --clean"),
        (("plain", "--noise", "case9"), "unknown noise"),
        (("plain", "--submission", "s.csv"), "holds neither"),
        (("plain/a.png", "--submission", "s.csv"), "cannot be read as a MATLAB file"),
    ],
)
def test_bad_sets_get_a_clear_error(command, arguments, message):
    save(Path("plain/a.png"))
    status, _, errors = command("evaluate", *arguments)
    assert status in (1, 2) and message in errors
