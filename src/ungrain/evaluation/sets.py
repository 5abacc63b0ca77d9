"""Test sets: real pairs, clean pictures with seeded noise, and SIDD's validation blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ungrain import folders, pixels
from ungrain.errors import FileError, UsageError
from ungrain.evaluation import sidd
from ungrain.noise import gaussian

PAPER_NOISES = (*gaussian.CASES, "15", "25", "50")  # the VDN paper's tables 1 and 2
_PAPER_CROP = 16


class Sample(NamedTuple):
    name: str
    noisy: np.ndarray  # HWC, as the denoiser gets it
    noisy_range: pixels.Range
    clean: np.ndarray
    clean_range: pixels.Range
    sigma: np.ndarray | None = None  # the true level in 0..1 units, where it is known


@dataclass(frozen=True)
class TestSet:
    name: str
    noise: str  # "real", a sigma in 8-bit levels, or a case's name
    count: int
    samples: Callable[[], Iterator[Sample]]
    note: str = ""


def parse_noises(texts: Sequence[str]) -> list[str]:
    noises: list[str] = []
    for word in " ".join(texts).replace(",", " ").lower().split():
        if word == "paper":
            noises += PAPER_NOISES
        elif word in gaussian.CASES:
            noises.append(word)
        elif word.replace(".", "", 1).isdecimal() and math.isfinite(float(word)):
            noises.append(f"{float(word):g}")
        else:
            raise UsageError(f"unknown noise {word!r}: give a sigma in 8-bit levels, case1, case2, case3 or paper")
    return noises


def open_sets(
    path: Path, *, clean: Path | None, noises: Sequence[str], seed: int, seen_scenes: Sequence[int]
) -> list[TestSet]:
    """What `path` holds: one test set, or with `noises`, one for each."""
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    name = path.resolve().name
    if noises:
        paths = folders.pictures(path / "clean" if (path / "clean").is_dir() else path)
        return [_synthetic(name, paths, noise, seed) for noise in noises]
    if path.suffix.lower() == ".mat" or (path / sidd.NOISY).is_file():
        return [_sidd_validation(path if path.is_dir() else path.parent, seen_scenes)]
    if clean is not None:
        return [_real(name, folders.pairs(path, clean))]
    if (path / "noisy").is_dir() and (path / "clean").is_dir():
        return [_real(name, folders.pairs(path / "noisy", path / "clean"))]
    if any("NOISY_SRGB" in found.name.upper() for found in folders.pictures(path)):
        return [_real(name, folders.sidd_pairs(path))]
    raise UsageError(
        f"{path} has no noisy/ and clean/: give --clean with its references, or --noise to add noise to it"
    )


def _real(name: str, pairs: list[folders.Pair]) -> TestSet:
    def samples() -> Iterator[Sample]:
        for pair in pairs:
            for plane, ((noisy, noisy_range), (clean, clean_range)) in enumerate(folders.planes_alike(pair)):
                if noisy.shape != clean.shape:
                    raise FileError(f"one of {pair[0]} and {pair[1]} is grey, and the other is not")
                yield Sample(_plane_name(pair[0], plane), noisy, noisy_range, clean, clean_range)

    return TestSet(name, "real", folders.count_planes([pair[0] for pair in pairs]), samples)


def _plane_name(path: Path, plane: int) -> str:
    return f"{path.name}, plane {plane + 1}" if plane else path.name


def _synthetic(name: str, paths: list[Path], noise: str, seed: int) -> TestSet:
    """The paper's protocol: sides cropped to multiples of 16, and noise that is neither clipped nor rounded."""

    def samples() -> Iterator[Sample]:
        rng = np.random.default_rng(seed)
        planes = ((_plane_name(p, n), scene) for p in paths for n, scene in enumerate(folders.planes_alike([p])))
        for title, ((clean, levels),) in planes:
            height, width = (side // _PAPER_CROP * _PAPER_CROP or side for side in clean.shape[:2])
            clean = clean[:height, :width]
            if noise in gaussian.CASES:
                sigma = gaussian.case_map(noise, height, width)
            else:
                sigma = np.full((height, width, 1), float(noise) / 255, np.float32)
            noisy = gaussian.add(pixels.to_unit(clean, levels), sigma, rng)
            yield Sample(title, noisy, pixels.Range(0, 1), clean, levels, sigma if sigma.any() else None)

    return TestSet(name, noise, folders.count_planes(paths), samples)


def _sidd_validation(folder: Path, seen_scenes: Sequence[int]) -> TestSet:
    noisy, clean = (sidd.read_blocks(folder / name) for name in (sidd.NOISY, sidd.CLEAN))
    if noisy.shape != clean.shape:
        raise FileError(f"{sidd.NOISY} and {sidd.CLEAN} differ in shape")
    left_out = sorted({sidd.scene_of(index) for index in range(len(noisy))} & set(seen_scenes))
    blocks = [index for index in np.ndindex(noisy.shape[:2]) if sidd.scene_of(index[0]) not in left_out]
    if not blocks:
        raise UsageError("the model was trained on every scene of this set")
    levels = pixels.Range(0, 255)

    def samples() -> Iterator[Sample]:
        for index in blocks:
            yield Sample(f"{index[0] + 1:02}_{index[1] + 1:02}", noisy[index], levels, clean[index], levels)

    note = (
        f"scenes {', '.join(map(str, left_out))} are left out, since the model was trained on them" if left_out else ""
    )
    return TestSet("SIDD validation", "real", len(blocks), samples, note)
