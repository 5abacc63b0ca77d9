"""The files of the Darmstadt Noise Dataset's sRGB benchmark (Plötz and Roth, 2017)."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from ungrain.atomic import replacing
from ungrain.denoiser import Denoiser
from ungrain.errors import FileError, needing_extra

INFO = "info.mat"


def submit(denoiser: Denoiser, source: Path, target: Path) -> None:
    """The bundled files that the benchmark's site takes: one for each picture, holding its denoised boxes."""
    with needing_extra("Reading DND's files", "evaluate"):
        import h5py
        import scipy.io

    # MATLAB's arrays are column-major, so each comes out of HDF5 transposed.
    path = source / INFO
    try:
        with h5py.File(path) as info:
            all_boxes = [np.asarray(info[reference]).T.astype(int) for reference in info["info/boundingboxes"][0]]
        for number, boxes in enumerate(tqdm(all_boxes, disable=None, leave=False), 1):
            path = source / "images_srgb" / f"{number:04}.mat"
            with h5py.File(path) as file:
                noisy = np.asarray(file["InoisySRGB"], np.float32).T
            crops = np.empty(len(boxes), object)
            for index, (top, left, bottom, right) in enumerate(boxes):  # from 1, with both ends included
                crops[index] = denoiser.denoise(noisy[top - 1 : bottom, left - 1 : right], white=1).clip(0, 1)
            path = target / path.name
            with replacing(path) as partial, partial.open("wb") as stream:
                scipy.io.savemat(stream, {"Idenoised": crops, "israw": False, "eval_version": "1.0"})
    except (OSError, KeyError) as error:
        raise FileError(f"{path}: {error}") from error
