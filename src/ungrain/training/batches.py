"""Training batches. Each patch is a function of the seed, the step and its place in the batch, and of nothing else."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ungrain.noise import camera, gaussian
from ungrain.noise.sensor import log_uniform
from ungrain.pixels import to_unit
from ungrain.training import scenes, vdn
from ungrain.training.library import Library
from ungrain.training.recipe import Recipe, Source

_HELD_OUT_PATCHES = 96
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


class Patches(NamedTuple):
    noisy: torch.Tensor
    clean: torch.Tensor
    xi: torch.Tensor  # the prior's noise variance (Eq. 3)


class Sampler:
    def __init__(self, sources: Sequence[Source], recipe: Recipe, root: Path, channels: int) -> None:
        self._sources, self._channels, self._seed = sources, channels, recipe.seed
        self._side, self._window = recipe.batch.side, recipe.loss.window
        self._bounds = np.cumsum([source.share for source in sources]) / sum(source.share for source in sources)
        self._libraries = [
            None if source.generated else Library(source, root, self._side, recipe.batch.size) for source in sources
        ]
        self._size = recipe.batch.size

    def batch(self, step: int, places: Iterable[int], device: torch.device) -> Patches:
        parts = zip(*(self._patch(step, place) for place in places), strict=True)
        return Patches(*(torch.from_numpy(np.stack(part)).to(device).permute(0, 3, 1, 2) for part in parts))

    def held_out(self, device: torch.device) -> list[Patches]:
        """Fixed batches for validation, drawn with a seed that no training step has."""
        other = copy.copy(self)
        other._seed += 2**32
        return [other.batch(step, range(self._size), device) for step in range(-(-_HELD_OUT_PATCHES // self._size))]

    def _patch(self, step: int, place: int) -> list[np.ndarray]:
        # Sources are dealt evenly through each batch, which steadies the gradient.
        position = (place + np.random.default_rng([self._seed, step]).random()) / self._size % 1
        index = int(np.searchsorted(self._bounds[:-1], position))
        source, library = self._sources[index], self._libraries[index]
        rng = np.random.default_rng([self._seed, step, place + 1])
        grey = self._channels == 1 or rng.random() < source.grey

        crops = [scenes.generated(self._side, rng)] if library is None else self._crops(source, library, step, rng)
        if source.noise == "camera":
            crops = list(camera.photograph(np.broadcast_to(crops[0], (self._side, self._side, 3)).copy(), rng))
        if grey:
            crops = [crop @ _LUMA if crop.shape[2] == 3 else crop for crop in crops]
        else:
            crops = [np.broadcast_to(crop, (self._side, self._side, 3)) for crop in crops]

        if len(crops) == 2:
            noisy, clean = crops
            if rng.random() < source.regain:  # as when a picture is brightened, or its white level is guessed
                gain = log_uniform(rng, 0.6, float(np.clip(1 / (noisy.max() + 1e-3), 1, 4)))
                noisy, clean = gain * noisy, gain * clean
            variance = None
        else:
            clean = crops[0]
            noisy, variance = _with_gaussian_noise(clean, source, rng)
        xi = vdn.local_variance(noisy - clean, self._window) if variance is None else variance
        return [np.broadcast_to(part, (self._side, self._side, self._channels)) for part in (noisy, clean, xi)]

    def _crops(self, source: Source, library: Library, step: int, rng: np.random.Generator) -> list[np.ndarray]:
        """A clean crop, or a noisy and a clean one, under one of the eight flips and turns."""
        pictures = library.pick(step, rng)
        if source.noise == "camera":
            crops = [scenes.close_up(*pictures[0], self._side, rng)]
        elif source.noise and rng.random() < source.detailed:
            crops = [scenes.detailed(*pictures[0], self._side, rng)]
        else:
            window = scenes.window(pictures[0][0].shape, self._side, rng)
            crops = [to_unit(pixels[window], levels) for pixels, levels in pictures]
        turns, flip = rng.integers(4), rng.choice([1, -1])
        return [np.ascontiguousarray(np.rot90(crop, turns)[::flip]) for crop in crops]


def _with_gaussian_noise(
    clean: np.ndarray, source: Source, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """The noisy picture, and its true variance unless clipping has changed that."""
    low, high = (level / 255 for level in source.sigma)
    if source.noise == "varying":
        sigma = gaussian.bump_map(clean.shape[0], clean.shape[1], low, high, rng)
    else:
        sigma = np.full((1, 1, 1), rng.uniform(low, high) if source.noise == "white" else 0, np.float32)
    noisy = gaussian.add(clean, sigma, rng)
    if rng.random() < source.clipped:
        return np.rint(noisy.clip(0, 1) * 255) / 255, None
    return noisy, sigma**2
