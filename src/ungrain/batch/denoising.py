"""The task of `ungrain denoise`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ungrain import files
from ungrain.batch import noise_map
from ungrain.batch.job import Product, model_record
from ungrain.batch.plan import Job
from ungrain.denoiser import Denoiser, Progress, Strength
from ungrain.pixels import middle, split_alpha

_SUMMARY_SAMPLES = 250_000  # of the noise map, over all frames
_SUMMARY_SIDE = 1024


@dataclass(frozen=True)
class Denoising:
    denoiser: Denoiser
    strength: Strength
    white: float | None = None
    noise_map: bool = False
    summary: bool = False  # of the noise map, in the outcome

    @property
    def record(self) -> dict[str, str]:
        shares = {"strength": str(self.strength.luma), "chroma": str(self.strength.chroma)}
        return {"job": "denoise", **model_record(self.denoiser), **shares, "white": str(self.white or "auto")}

    def targets(self, job: Job) -> list[Path]:
        return [job.target, *(job.map_targets if self.noise_map else ())]

    def apply(self, picture: files.Picture, progress: Progress) -> Product:
        clean, maps = self._denoised(picture, progress)
        drawn = noise_map.pictures(picture, maps, self.white) if self.noise_map else []
        return Product([(clean, {}), *drawn], noise_map.summary(maps) if self.summary else None)

    def _denoised(self, picture: files.Picture, progress: Progress) -> tuple[files.Picture, list[np.ndarray]]:
        """The clean picture and, if they are wanted, each frame's noise map: whole, or a sample for the summary."""
        strength, mapping = self.strength, self.noise_map or self.summary
        total = sum(frame.pixels.size for frame in picture.frames)
        step = 1 if self.noise_map else math.ceil(math.sqrt(total / _SUMMARY_SAMPLES))
        maps = {id(frame.pixels): np.empty(0) for frame in picture.frames if mapping}

        def denoise(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
            def advance(share: float) -> None:
                progress(share * pixels.size / total)

            if id(pixels) not in maps:
                return self.denoiser.denoise(
                    pixels, strength=strength.luma, chroma=strength.chroma, white=white, progress=advance
                )
            clean, sigma = self.denoiser.with_sigma(pixels, strength, white=white, step=step, progress=advance)
            maps[id(pixels)] = split_alpha(np.atleast_3d(sigma))[0]
            return clean

        def sigma_of(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
            return self.denoiser.with_sigma(pixels, Strength(0, 0), white=white, progress=lambda _: progress(0))[1]

        clean = files.transform(picture, denoise, self.white)
        for frame in picture.frames if mapping else ():
            if not maps[id(frame.pixels)].size:  # CMYK and the like, which the denoiser saw in another form
                part = frame if self.noise_map else replace(frame, pixels=middle(frame.pixels, _SUMMARY_SIDE))
                maps[id(frame.pixels)] = files.noise_map(part, sigma_of, self.white)
        return clean, list(maps.values())
