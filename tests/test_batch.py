import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import clean, load, noisy, psnr, save

from ungrain import files


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def statuses(output):
    return {record["input"]: record["status"] for record in map(json.loads, output.splitlines())}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_the_main_job(command, suffix):
    source = save(Path("a" + suffix), noisy(), **({"quality": 98} if suffix in (".jpg", ".webp") else {}))
    before = source.read_bytes()
    assert command("denoise", source)[:2] == (0, f"a.denoised{suffix}\n")
    assert psnr(load(f"a.denoised{suffix}"), clean()) > psnr(load(source), clean()) + 3
    assert source.read_bytes() == before


def test_sixteen_bits_and_alpha_are_kept(command):
    pixels = np.dstack([noisy().astype("u2") * 257, np.full((128, 160), 40001, "u2")])
    Path("a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert command("denoise", "a.png", "-o", "b.png")[0] == 0
    result = imagecodecs.png_decode(Path("b.png").read_bytes())
    assert (result[..., 3] == 40001).all() and (result[..., :3] % 257).any()
    assert psnr(result[..., :3] / 257, clean()) > 32


@pytest.mark.parametrize(("dtype", "white"), [("u2", 4095), ("f4", 1), ("f4", 255), ("f4", 1e-4), ("f4", 5000.5)])
def test_a_files_units_do_not_matter(command, denoiser, dtype, white):
    scaled = noisy() * (white / 255)
    tifffile.imwrite("a.tif", (scaled.round() if dtype == "u2" else scaled).astype(dtype), photometric="rgb")
    assert command("denoise", "a.tif")[0] == 0
    found = psnr(tifffile.imread("a.denoised.tif") * (255 / white), clean())
    assert found > psnr(denoiser.denoise(noisy()), clean()) - 0.3


def test_strength_zero_gives_the_same_pixels(command):
    command("denoise", save(Path("a.png")), "--strength", 0)
    np.testing.assert_array_equal(load("a.denoised.png"), load("a.png"))


def test_folders_are_mirrored_and_other_files_passed_over(command):
    names = ["A.JPG", "sub dir/deep/été 写真.Png", "sub dir/x.y.tiff"]
    for name in names:
        save(Path("in", name))
    for name in ("desktop.ini", "notes.txt", "._A.JPG", ".cache/t.jpg"):
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_text("not a picture")
    Path("in/loop").symlink_to(".")
    status, _, errors = command("denoise", "in", save(Path("lone.png")), "in/A.JPG", "-o", "out")
    assert (status, errors) == (0, "4 denoised\n")
    assert tree("out") == sorted([*names, "lone.png"])


def test_outputs_never_collide(command):
    for name in ("x/a.png", "x/a.avif", "x/b.jpg", "y/b.jpg", "y/c.jpg", "y/C.JPG"):
        save(Path(name))
    assert command("denoise", "x", "y", "-o", "out")[0] == 0
    assert tree("out") == ["C.JPG", "a.avif.png", "a.png", "c-2.jpg", "x/b.jpg", "y/b.jpg"]
    assert command("denoise", "x")[0] == 0
    assert {"a.avif.denoised.png", "a.denoised.png"} < set(tree("x"))
    assert command("denoise", "x", "y", "-o", "png", "--format", "PNG")[0] == 0
    assert len({name.lower() for name in tree("png")}) == 6


@pytest.mark.parametrize("arguments", [(), ("-o", "in/out")])
def test_own_outputs_are_not_denoised_again(command, arguments):
    save(Path("in/a.jpg"))
    command("denoise", "in", *arguments)
    before = tree("in")
    status, output, _ = command("denoise", "in", *arguments, "--json")
    assert status == 0 and "denoised" not in statuses(output).values() and tree("in") == before


def test_only_this_jobs_own_output_counts_as_done(command):
    source, target = save(Path("a.png")), Path("a.denoised.png")
    target.write_text("someone else's")
    status, _, errors = command("denoise", source)
    assert status == 1 and "already exists; --overwrite" in errors and target.read_text() == "someone else's"

    assert command("denoise", source, "--overwrite")[0] == 0
    made = target.stat().st_mtime_ns
    assert statuses(command("denoise", source, "--json")[1]) == {"a.png": "already done"}
    for option in (("--strength", 0.5), ("--model", "gaussian"), ("--white", 300)):
        status, _, errors = command("denoise", source, *option)
        assert status == 1 and "other settings" in errors
    save(source, noisy(32, 40, seed=1))
    status, _, errors = command("denoise", source)
    assert status == 1 and "older input" in errors and target.stat().st_mtime_ns == made


def test_overwrite_mends_a_damaged_output(command):
    command("denoise", save(Path("a.png")))
    whole = Path("a.denoised.png").read_bytes()
    Path("a.denoised.png").write_bytes(whole[:-300])
    command("denoise", "a.png", "--overwrite")
    assert Path("a.denoised.png").read_bytes() == whole


@pytest.mark.parametrize("output", ["a.png", "."])
def test_an_input_is_not_replaced_unasked(command, output):
    before = save(Path("a.png")).read_bytes()
    status, _, errors = command("denoise", "a.png", "-o", output)
    assert status == 1 and "is the input" in errors and Path("a.png").read_bytes() == before


def test_an_output_never_replaces_another_input(command):
    save(Path("a.png"))
    before = save(Path("a.denoised.png"), noisy(32, 40, seed=1)).read_bytes()
    status, _, errors = command("denoise", ".", "--overwrite")
    assert status == 1 and "is another input" in errors and Path("a.denoised.png").read_bytes() == before


def test_bad_files_get_a_line_each_and_the_run_goes_on(command):
    whole = save(Path("in/good.jpg"), noisy()).read_bytes()
    Path("in/empty.png").touch()
    Path("in/cut.jpg").write_bytes(whole[: len(whole) // 2])
    save(Path("in/really-png.jpg"), format="PNG")
    os.mkfifo("in/pipe.jpg")
    status, output, errors = command("denoise", "in", "absent.jpg", "-o", "out", "--json")
    assert status == 1 and tree("out") == ["good.jpg", "really-png.jpg"]
    failed = sorted(name for name, outcome in statuses(output).items() if outcome == "failed")
    assert failed == ["absent.jpg", "in/cut.jpg", "in/empty.png", "in/pipe.jpg"]
    *lines, summary = errors.splitlines()
    assert summary == "2 denoised, 4 failed" and all(sum(name in line for line in lines) == 1 for name in failed)


def test_an_unwritable_folder_is_named(command):
    save(Path("in/sub/a.png"))
    save(Path("in/b.png"))
    Path("out").mkdir()
    Path("out/sub").write_text("a file where a folder should go")
    status, _, errors = command("denoise", "in", "-o", "out")
    assert status == 1 and "in/sub/a.png: cannot write out/sub/a.png" in errors and Path("out/b.png").exists()


def test_a_full_disk_leaves_nothing_behind(command, monkeypatch):
    def fill(picture, file, *_):
        file.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save(Path("a.png"))
    monkeypatch.setattr(files, "write", fill)
    status, _, errors = command("denoise", "a.png")
    assert status == 1 and "no space left" in errors and tree(".") == ["a.png"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_is_finished_by_the_same_command(command, stop):
    for number in range(30):
        save(Path(f"in/{number:02}.png"), noisy(192, 192, seed=number))
    arguments = ["denoise", "in", "-o", "out", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "ungrain", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    done = [name for name in tree("out") if name.endswith(".png")]
    assert 0 < len(done) < 30 and all(load(Path("out", name)).shape == (192, 192, 3) for name in done)

    status, output, _ = command(*arguments)
    assert status == 0 and tree("out") == tree("in")
    assert list(statuses(output).values()).count("already done") == len(done)


def test_names_stay_text(command):
    name = "a\x1b[2J\n" + os.fsdecode(b"\xff") + ".png"
    status, output, _ = command("denoise", save(Path(name)))
    assert status == 0 and output == "a\\x1b[2J\\n\\udcff.denoised.png\n"


def test_the_noise_map_is_written_and_summed_up(command):
    save(Path("a.png"), noisy(sigma=10))
    command("denoise", "a.png")
    status, output, _ = command("denoise", "a.png", "--noise-map", "--json")
    sigma = tifffile.imread("a.denoised.png.sigma.tif")
    assert status == 0 and (sigma.shape, sigma.dtype) == ((128, 160, 3), np.float32)
    assert np.median(sigma) == pytest.approx(10, rel=0.15)
    assert json.loads(output)["sigma"]["median"] == pytest.approx(np.median(sigma), rel=0.03)
    assert load("a.denoised.png.sigma.png").shape[0] > 128
    assert list(statuses(command("denoise", ".", "--noise-map", "--json")[1]).values()).count("skipped") == 3


@pytest.mark.parametrize(
    "arguments",
    [
        ("a.png", "a.png", "-o", "b.png"),
        ("a.png", "-o", "b.heic"),
        ("a.png", "-o", "b.bmp"),
        ("a.png", "-o", "b.png", "--format", "jpg"),
        ("a.png", "--format", "doc"),
        ("a.png", "--strength", "-1"),
        ("a.png", "--white", "0"),
        ("a.png", "--threads", "0"),
        ("a.png", "--model", "foto"),
    ],
)
def test_bad_usage_exits_with_2(command, arguments):
    save(Path("a.png"))
    status, _, errors = command("denoise", *arguments)
    assert status == 2 and errors.count("\n") == 1 and tree(".") == ["a.png"]
