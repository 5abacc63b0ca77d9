"""ungrain beside OpenCV, BM3D and the VDN paper's D-Net, in one run: speed, and PSNR for those that have weights."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import bm3d
import cv2
import numpy as np
import plot
import torch
from common import EXAMPLE, best_seconds, command, photograph, row, table
from PIL import Image
from plot import Point
from skimage import data
from torch.utils.flop_counter import FlopCounterMode

import ungrain
from ungrain import folders, metrics, networks, pixels
from ungrain.runtime import cores, cpu
from ungrain.training import export

Method = Callable[[np.ndarray], np.ndarray]
Pair = tuple[np.ndarray, np.ndarray]
BM3D_SIDE = 128
PHOTO_MODELS = ("photo", "photo-fast")


def opencv(picture: np.ndarray) -> np.ndarray:
    return cv2.fastNlMeansDenoisingColored(picture[..., ::-1].copy())[..., ::-1]


def paper_on_own_runtime(folder: Path) -> ungrain.Denoiser:
    network = networks.build("paper")
    export.save(network, export.describe(network, {"architecture": "paper", "channels": 3}), folder / "paper.onnx")
    return ungrain.Denoiser(folder / "paper.onnx", precision="bfloat16" if cpu.has_bfloat16() else "float32")


def rate(method: Callable[[np.ndarray], object], picture: np.ndarray, repeats: int = 3) -> float:
    """Megapixels a second."""
    return picture.shape[0] * picture.shape[1] / 1e6 / best_seconds(lambda: method(picture), repeats)


def mean_psnr(method: Method, pairs: list[Pair]) -> str:
    return f"{np.mean([metrics.psnr(method(noisy) / 255, clean / 255) for noisy, clean in pairs]):.2f}"


def read_pairs(folder: Path | None) -> list[Pair]:
    if folder is None:
        return [(np.asarray(Image.open(EXAMPLE)), data.astronaut())]
    read = map(folders.read_alike, folders.pairs(folder / "noisy", folder / "clean"))
    return [(noisy[0], clean[0]) for noisy, clean in read]


def d_net_rate() -> float:
    d_net, batch = networks.build("paper").d_net.eval(), torch.rand(1, 3, 512, 512)
    with torch.inference_mode():
        return 512**2 / 1e6 / best_seconds(lambda: d_net(batch))


def peak_rate(dtype: torch.dtype) -> float:
    """Billions of multiply-adds a second, on the kindest job there is: a wide convolution."""
    layer = torch.nn.Conv2d(256, 256, 3, padding=1).to(dtype, memory_format=torch.channels_last)
    batch = torch.rand(4, 256, 64, 64).to(dtype, memory_format=torch.channels_last)
    with torch.inference_mode():
        return batch.numel() * 256 * 9 / 1e9 / best_seconds(lambda: layer(batch), 12)


def cost(name: str) -> float:
    """Thousands of multiply-adds a pixel, without the maps."""
    network = export.load(name)[0]
    with FlopCounterMode(display=False) as counter:
        network(torch.rand(1, 3, 64, 64))
    return (counter.get_total_flops() - sum(counter.get_flop_counts()["Compact.s_net"].values())) / 2 / 64**2 / 1e3


def in_memory(photo: Path, pairs: list[Pair], *, brief: bool) -> list[Point]:
    large = photograph(9, photo)
    small = large[:512, :512].copy()
    crops = [(pixels.middle(noisy, BM3D_SIDE), pixels.middle(clean, BM3D_SIDE)) for noisy, clean in pairs]
    baseline, points, speeds = d_net_rate(), [], {}

    def report(name: str, speed: float, method: Method | None = None) -> None:
        scores = [mean_psnr(method, chosen) if method else "" for chosen in (pairs, crops)]
        row(name, f"{speed:.3g}", f"{speed / baseline:.3g}", *scores)
        speeds[name] = speed
        if method:
            points.append(Point(name.replace("`", ""), speed / baseline, float(scores[0]), "photo" in name))

    table(["Method", "MP/s", "x D-Net", "PSNR", f"PSNR, {BM3D_SIDE} px crops"])
    row("The noisy input", "", "", *(mean_psnr(lambda noisy: noisy, chosen) for chosen in (pairs, crops)))
    for name, precision in product(PHOTO_MODELS, ("auto", "float32") if brief else ("auto", "bfloat16", "float32")):
        method = ungrain.Denoiser(name, precision=precision).denoise
        report(f"`{name}`" + f" in {precision}" * (precision != "auto"), rate(method, large, 2 + (not brief)), method)
    report("The paper's D-Net, eager float32 PyTorch", baseline)
    if brief:
        return points

    report("`photo`, with both maps", rate(ungrain.Denoiser().run, large, 2))
    report("`mono`, on one channel", rate(ungrain.denoise, large[..., 1].copy(), 2))
    report("`gaussian`", rate(ungrain.Denoiser("gaussian").denoise, large, 2))
    report("`transfer` with `sigma`", rate(lambda picture: ungrain.transfer(picture, sigma=10), large, 1))
    report("`transfer` with `like`", rate(lambda picture: ungrain.transfer(picture, like=small), large, 1))
    report("OpenCV non-local means, defaults", rate(opencv, photograph(2, photo), 2), opencv)
    with tempfile.TemporaryDirectory() as folder:
        report("The paper's D-Net on ungrain's runtime", rate(paper_on_own_runtime(Path(folder)).denoise, small))

    def told_the_noise(noisy: np.ndarray, clean: np.ndarray) -> float:
        return metrics.psnr(bm3d.bm3d_rgb(noisy / 255, np.std(noisy / 255 - clean / 255)).clip(0, 1), clean / 255)

    scores: list[float] = []
    seconds = best_seconds(lambda: scores.extend(told_the_noise(*crop) for crop in crops), 1)
    speed = len(crops) * BM3D_SIDE**2 / 1e6 / seconds
    row("`bm3d`, told the noise's rms", f"{speed:.3g}", f"{speed / baseline:.3g}", "", f"{np.mean(scores):.2f}")

    table(["Share of the CPU's peak", "kMAC a pixel", "Useful GMAC/s", "Peak GMAC/s", "Share"])
    kinds = [(" in bfloat16", torch.bfloat16)] * cpu.has_bfloat16() + [(" in float32", torch.float32)]
    for (suffix, dtype), name in product(kinds, PHOTO_MODELS):
        reached, peak = cost(name) * speeds[f"`{name}`{suffix}"], peak_rate(dtype)
        row(f"`{name}`{suffix}", f"{cost(name):.1f}", f"{reached:.0f}", f"{peak:.0f}", f"{reached / peak:.0%}")
    return points


def file_to_file(photo: Path) -> None:
    # OpenVINO is imported as ungrain imports it, which is quicker and sends nothing.
    imports = [sys.executable, "-c", "import numpy, PIL.Image, ungrain.runtime.quiet_openvino"]
    pictures = {megapixels: photograph(megapixels, photo) for megapixels in (0.3, 24)}
    peers = {
        0.3: ("A process that only imports", best_seconds(lambda: subprocess.run(imports, check=True), 5)),
        24: ("OpenCV's denoising alone", best_seconds(lambda: opencv(pictures[24]), 1)),
    }
    plain = [sys.executable, "-c", "import numpy, PIL.Image, openvino"]
    quietly = os.environ | {"CI": "true"}  # without which that import reports its use
    seconds = best_seconds(lambda: subprocess.run(plain, check=True, env=quietly), 5)
    print(f"\nA process that imports NumPy, Pillow and all of OpenVINO: {seconds:.2f} s")
    table(["JPEG, file to file", "Seconds", "Peak GiB", "Beside", "Its seconds", "Its time over ours"])
    for (megapixels, picture), name in product(pictures.items(), PHOTO_MODELS):
        with tempfile.TemporaryDirectory() as folder:
            Image.fromarray(picture).save(source := Path(folder, "in.jpg"), quality=95)
            runs = [command("denoise", source, "-o", Path(folder, f"{n}.jpg"), "--model", name) for n in range(3)]
        (seconds, peak), (peer, theirs) = min(runs), peers[megapixels]
        row(
            f"{megapixels} MP, `{name}`",
            f"{seconds:.2f}",
            f"{peak:.2f}",
            peer,
            f"{theirs:.2f}",
            f"{theirs / seconds:.2f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", type=Path, default=EXAMPLE, help="the picture to time")
    parser.add_argument("--pairs", type=Path, help="a folder with 8-bit noisy/ and clean/, for PSNR")
    parser.add_argument("--plot", type=Path, help="write quality against speed as SVG; --pairs must be CC15")
    parser.add_argument("--brief", action="store_true", help="only the two photo models and the D-Net")
    options = parser.parse_args()
    print(f"{cores()} cores, {'with' if cpu.has_bfloat16() else 'without'} bf16")
    points = in_memory(options.photo, read_pairs(options.pairs), brief=options.brief)
    if options.plot:
        options.plot.write_text(plot.quality_against_speed(points))
    if not options.brief:
        file_to_file(options.photo)


if __name__ == "__main__":
    main()
