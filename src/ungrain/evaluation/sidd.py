"""The files of the Smartphone Image Denoising Dataset's sRGB benchmark (Abdelhamed, Lin and Brown, 2018)."""

import base64
import csv
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ungrain.atomic import replacing
from ungrain.denoiser import Denoiser
from ungrain.errors import FileError, needing_extra

NOISY, CLEAN = "ValidationNoisyBlocksSrgb.mat", "ValidationGtBlocksSrgb.mat"
BENCHMARK = "BenchmarkNoisyBlocksSrgb.mat"


def scene_of(picture: int) -> int:
    """The validation set has five pictures of each scene, in order. Scenes count from 1, pictures from 0."""
    return picture // 5 + 1


def read_blocks(path: Path) -> np.ndarray:
    """A MATLAB file's one array: pictures x blocks x height x width x 3, in 8 bits."""
    with needing_extra("Reading MATLAB files", "evaluate"):
        import scipy.io
    with path.open("rb") as stream:
        try:
            arrays = [value for name, value in scipy.io.loadmat(stream).items() if not name.startswith("__")]
        except Exception as error:
            raise FileError(f"{path} cannot be read as a MATLAB file ({error})") from error
    if len(arrays) != 1 or arrays[0].shape[4:] != (3,) or arrays[0].dtype != np.uint8:
        raise FileError(f"{path} does not hold SIDD's sRGB blocks")
    return arrays[0]


def submit(denoiser: Denoiser, source: Path, target: Path) -> None:
    """The CSV file that the benchmark's Kaggle page takes: a row for each block, its bytes in Base64."""
    blocks = read_blocks(source)
    with replacing(target) as partial, partial.open("w", newline="") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(["ID", "BLOCK"])
        for number, index in enumerate(tqdm(list(np.ndindex(blocks.shape[:2])), disable=None, leave=False)):
            table.writerow([number, base64.b64encode(denoiser.denoise(blocks[index]).tobytes()).decode()])
