"""ungrain beside OpenCV, BM3D and the VDN paper's D-Net, in one run: speed, and PSNR for those that have weights."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import bm3d
import cv2
import numpy as np
import torch
from common import EXAMPLE, best_seconds, command, photograph, row, table
from PIL import Image
from skimage import data

import ungrain
from ungrain import folders, metrics, networks, pixels
from ungrain.runtime import cores, cpu
from ungrain.training import export

Method = Callable[[np.ndarray], np.ndarray]
Pair = tuple[np.ndarray, np.ndarray]
BM3D_SIDE = 128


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", type=Path, default=EXAMPLE, help="the picture to time")
    parser.add_argument("--pairs", type=Path, help="a folder with 8-bit noisy/ and clean/, for PSNR")
    options = parser.parse_args()
    large, pairs = photograph(9, options.photo), read_pairs(options.pairs)
    small = large[:512, :512].copy()
    crops = [(pixels.middle(noisy, BM3D_SIDE), pixels.middle(clean, BM3D_SIDE)) for noisy, clean in pairs]
    print(f"{cores()} cores, {'with' if cpu.has_bfloat16() else 'without'} bf16")

    d_net, batch = networks.build("paper").d_net.eval(), torch.rand(1, 3, 512, 512)
    with torch.inference_mode():
        baseline = rate(lambda _: d_net(batch), small)

    def report(name: str, speed: float, method: Method | None = None) -> None:
        scores = [mean_psnr(method, chosen) if method else "" for chosen in (pairs, crops)]
        row(name, f"{speed:.3g}", f"{speed / baseline:.3g}", *scores)

    table(["Method", "MP/s", "x D-Net", "PSNR", f"PSNR, {BM3D_SIDE} px crops"])
    row("The noisy input", "", "", *(mean_psnr(lambda noisy: noisy, chosen) for chosen in (pairs, crops)))
    for name in ("photo", "gaussian"):
        denoiser = ungrain.Denoiser(name)
        report(f"`{name}`", rate(denoiser.denoise, large), denoiser.denoise)
    report("`mono`, on one channel", rate(ungrain.denoise, large[..., 1].copy()))
    report("`transfer` with `sigma`", rate(lambda picture: ungrain.transfer(picture, sigma=10), large, 1))
    report("`transfer` with `like`", rate(lambda picture: ungrain.transfer(picture, like=small), large, 1))
    report("`photo`, with both maps", rate(ungrain.Denoiser().run, large))
    exact = ungrain.Denoiser(precision="float32").denoise
    report("`photo` in float32", rate(exact, large, 2), exact)
    report("OpenCV non-local means, defaults", rate(opencv, photograph(2, options.photo), 2), opencv)

    def told_the_noise(noisy: np.ndarray, clean: np.ndarray) -> float:
        return metrics.psnr(bm3d.bm3d_rgb(noisy / 255, np.std(noisy / 255 - clean / 255)).clip(0, 1), clean / 255)

    scores: list[float] = []
    seconds = best_seconds(lambda: scores.extend(told_the_noise(*crop) for crop in crops), 1)
    speed = len(crops) * BM3D_SIDE**2 / 1e6 / seconds
    row("`bm3d`, told the noise's rms", f"{speed:.3g}", f"{speed / baseline:.3g}", "", f"{np.mean(scores):.2f}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report("The paper's D-Net on ungrain's runtime", rate(paper_on_own_runtime(folder).denoise, small))
        report("The paper's D-Net, eager float32 PyTorch", baseline)

        table(["JPEG, file to file", "Seconds", "Peak GiB", "OpenCV's denoising alone, seconds", "Ratio"])
        for megapixels in (0.3, 24):
            picture = photograph(megapixels, options.photo)
            Image.fromarray(picture).save(folder / "in.jpg", quality=95)
            seconds, peak = min(
                command("denoise", folder / "in.jpg", "-o", folder / f"{megapixels}-{n}.jpg") for n in "ab"
            )
            theirs = best_seconds(lambda picture=picture: opencv(picture), 1)
            row(f"{megapixels} MP", f"{seconds:.2f}", f"{peak:.2f}", f"{theirs:.2f}", f"{theirs / seconds:.1f}")


if __name__ == "__main__":
    main()
