"""Training pairs from noisy pictures alone: their noise, lifted from flat patches, on scenes whose truth is known.

NTGAN's own pairs keep the input's noise in the target, so they teach the identity. docs/ntgan.md has the argument.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ungrain import files, folders, scaling
from ungrain.errors import UsageError
from ungrain.noise import flats, profile
from ungrain.noise.camera import resize
from ungrain.noise.sensor import log_uniform
from ungrain.pixels import spread
from ungrain.training import scenes

_MOST_PICTURES, _MOST_PLANES = 200, 12
_MOST_PIXELS = 40e6  # that are searched for flat patches
_KEPT_PIXELS = 12e6  # of noise, and as many of the pictures' own scenes
_LEAST_PATCHES = 6
_FAINTEST = 0.6 / 255  # twice the noise of 8-bit rounding
_GENERATED_SCENES = 40
_DRIFT = 0.1


class TooLittleError(UsageError):
    """The pictures do not show their noise well enough to learn it."""


class Harvest:
    def __init__(self, folder: Path, side: int, relative: bool = False) -> None:
        if side % (2 * flats.CELL):
            raise UsageError(f"harvested noise needs a batch.side that is a multiple of {2 * flats.CELL}")
        self.side = side
        self.paths = spread(originals(folder), _MOST_PICTURES)
        budget = _MOST_PIXELS / len(self.paths)
        pictures = [parts for path in self.paths for parts in _pictures(path, budget, relative)]
        channels = max(parts[0].shape[2] for parts in pictures)
        pictures = [[np.broadcast_to(part, (*part.shape[:2], channels)) for part in parts] for parts in pictures]

        most = int(_KEPT_PIXELS / side**2)
        found = flats.joined([flats.find(parts, side).lowest(2 * most // len(pictures) + 1) for parts in pictures])
        self.flats = flats.purest(found).lowest(most) if len(found.doubt) else found
        if len(self.flats.doubt) < _LEAST_PATCHES:
            raise TooLittleError(
                f"the pictures have {len(self.flats.doubt)} flat, noisy areas of {side} x {side} pixels, and "
                f"{_LEAST_PATCHES} are needed: add some with sky, walls or blurred backgrounds"
            )
        if np.median(self.flats.noise.std((1, 2, 3))) < _FAINTEST:
            raise TooLittleError("the pictures have next to no noise")

        parts = [
            part for parts in pictures for part in parts if min(part.shape[:2]) >= side and np.isfinite(part).all()
        ]
        self.parts = spread(parts, int(len(parts) * _KEPT_PIXELS / max(1, sum(part[..., 0].size for part in parts))))
        self._own, self._reduction = self.parts, (3.0, 5.0)  # reducing a picture takes most of its noise away
        # Held-out patches come from one end of the list, since neighbours in it overlap.
        self._training = len(self.flats.doubt) * 7 // 8

    def clean_scenes(self, denoise: Callable[[np.ndarray], np.ndarray]) -> None:
        """Denoise the pictures' own scenes, which then need less reducing and keep more of their character."""
        self._own, self._reduction = [denoise(part) for part in self.parts], (1.3, 3.0)

    def pair(self, rng: np.random.Generator, *, held_out: bool) -> list[np.ndarray]:
        """A noisy patch and its truth."""
        count = len(self.flats.doubt)
        index = rng.integers(self._training, count) if held_out else rng.integers(self._training)
        way = rng.choice([1, -1])  # a half turn, unlike a flip, keeps the direction of streaks
        noise, base = (part[index, ::way, ::way] for part in self.flats[:2])
        if rng.random() > count / 1000:  # few patches would be learned by heart
            noise = profile.rephased(noise, rng) * log_uniform(rng, 0.75, 1.35)
        # The base took the coarsest noise with it. That cannot be removed, but it belongs in the error bar.
        noise = noise + _DRIFT * noise.std() * rng.standard_normal(noise.shape[2], dtype=np.float32)

        base = base.clip(0)
        scene = self._scene(rng)[..., : base.shape[2]] + 0.02
        mean = scene.mean((0, 1))
        if rng.random() < 0.7:  # at the brightness and colour where this noise was found
            clean = (base + 0.02) * (scene / mean) ** log_uniform(rng, 0.5, 1.5) - 0.02
        else:
            clean = (scene - 0.02) * np.sqrt((base.mean() + 0.02) / mean.mean())
        clean = clean.clip(0, 1)
        return [(clean + noise).clip(min(0, (base + noise).min()), max(1, (base + noise).max())), clean]

    def _scene(self, rng: np.random.Generator) -> np.ndarray:
        side, kind = self.side, rng.random()
        if kind < 0.15:
            return scenes.generated(side, rng)
        own = kind > 0.45 and len(self._own) > 0
        picture = self._own[rng.integers(len(self._own))] if own else self._leaves[rng.integers(_GENERATED_SCENES)]
        reduction = log_uniform(rng, *(self._reduction if own else (1, 2.5)))
        taken = min(round(side * reduction), *picture.shape[:2])
        crop = resize(np.ascontiguousarray(picture[scenes.window(picture.shape, taken, rng)]), side, side)
        if not own:
            crop = cv2.GaussianBlur(crop, (0, 0), log_uniform(rng, 0.3, 1.6))
        return scenes.turned([crop], rng)[0].clip(0, 1)

    @cached_property
    def _leaves(self) -> list[np.ndarray]:
        return [scenes.dead_leaves(5 * self.side, np.random.default_rng(seed)) for seed in range(_GENERATED_SCENES)]


def _pictures(path: Path, budget: float, relative: bool) -> Iterator[list[np.ndarray]]:
    """Blocks of each of some planes of a file, about `budget` pixels in all. A relative model sees channels apart."""
    planes = int(np.clip(budget / 512**2, 1, _MOST_PLANES))
    found = [scene for (scene,) in folders.planes_alike([path], planes)]
    for picture, levels in found:
        for plane in np.split(picture, picture.shape[2], 2) if relative else [picture]:
            seen = scaling.relative_range(scaling.survey(plane)) if relative else levels
            yield flats.blocks(plane, seen, most=max(1, round(budget / len(found) / 512**2)))


def originals(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    paths = [path for path in folders.pictures(folder) if not files.is_denoised(path)]
    if not paths:
        raise UsageError(f"ungrain has already denoised every picture in {folder}: give the noisy ones")
    return paths
