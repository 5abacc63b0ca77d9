"""The task of `ungrain denoise`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ungrain import files
from ungrain.batch import noise_map, stacks
from ungrain.batch.job import Product, model_record
from ungrain.batch.plan import Job
from ungrain.denoiser import Denoiser, Progress
from ungrain.pixels import middle, split_alpha, spread
from ungrain.request import Request, Stack, Strength

_SUMMARY_SAMPLES = 250_000  # of the noise map, over all frames
_SUMMARY_SIDE = 1024


@dataclass(frozen=True)
class Denoising:
    denoiser: Denoiser
    strength: Strength
    white: float | None = None
    noise_map: bool = False
    summary: bool = False  # of the noise map, in the outcome
    cores: int | None = None  # that the tiles are cut for, if not the denoiser's own

    @property
    def record(self) -> dict[str, str]:
        shares = {"strength": str(self.strength.luma), "chroma": str(self.strength.chroma)}
        return {"job": "denoise", **model_record(self.denoiser), **shares, "white": str(self.white or "auto")}

    def targets(self, job: Job) -> list[Path]:
        return [job.target, *(job.map_targets if self.noise_map else ())]

    def apply(self, picture: files.Picture, progress: Progress) -> Product:
        total = sum(frame.pixels.size for frame in picture.frames)
        if len(picture.frames) == 1:
            picture = replace(picture, frames=[picture.frames[0].loaded()])
        first, mapping = picture.frames[0], self.noise_map or self.summary
        known: list[np.ndarray] = []  # a lone frame's noise map, which then costs no second pass

        def denoise(pixels: np.ndarray, *, white: float | None, stack: Stack | None) -> np.ndarray:
            kind = (pixels.dtype, (*pixels.shape, 1)[2])
            as_stored = stack and (stack.samples[0].dtype, stack.samples[0].shape[2]) == kind
            request = Request(self.strength, white, stack=stack if as_stored and white != 1 else None, cores=self.cores)
            if mapping and len(picture.frames) == 1 and pixels is first.pixels:
                step = 1 if self.noise_map else math.ceil(math.sqrt(total / _SUMMARY_SAMPLES))
                request = replace(request, maps=1, step=step)
            clean, *maps = self.denoiser.apply(pixels, request, lambda share: progress(share * pixels.size / total))
            known.extend(split_alpha(np.atleast_3d(sigma))[0] * first.unit for sigma in maps)
            return clean

        def sigma_of(pixels: np.ndarray, *, white: float | None) -> np.ndarray:
            return self.denoiser.apply(
                pixels, Request(Strength(0, 0), white, maps=1, cores=self.cores), lambda _: progress(0)
            )[1]

        def map_of(frame: files.Frame, side: int | None = None) -> np.ndarray:
            if known:
                return known[0]
            frame = frame.loaded()
            part = replace(frame, pixels=middle(frame.pixels, side)) if side else frame
            return files.noise_map(part, sigma_of, self.white).astype(np.float32, copy=False)

        clean = stacks.each(
            picture,
            lambda stack: files.transform(stack, partial(denoise, stack=stacks.sampled(stack.frames)), self.white),
        )

        drawn = noise_map.pictures(picture, map_of, self.white) if self.noise_map else []
        sampled = [map_of(frame, _SUMMARY_SIDE) for frame in spread(picture.frames, 5)] if self.summary else []
        return Product([(clean, {}), *drawn], noise_map.summary(sampled) if sampled else None)
