"""Training batches. Each patch is a function of the seed, the step and its place in the batch, and of nothing else."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ungrain import scaling
from ungrain.noise import camera, gaussian, grain, photons, pseudo
from ungrain.noise.sensor import log_uniform
from ungrain.pixels import LUMA, Range, noise_gain, scaled, to_unit
from ungrain.training import scenes, specimens, targets
from ungrain.training.harvest import Harvest
from ungrain.training.library import Library
from ungrain.training.recipe import Recipe, Source

_CAMERAS = {
    "camera": camera.photograph,
    "raw": camera.raw_photograph,
    "grain": grain.photograph,
    "pseudo": pseudo.photograph,
}


class Patches(NamedTuple):
    noisy: torch.Tensor
    clean: torch.Tensor
    xi: torch.Tensor  # the prior's noise variance (Eq. 3)
    doubt: torch.Tensor | float = 0  # the truth less `clean`: it counts in both maps, but cannot be learned
    weight: torch.Tensor | float = 1  # how much each patch counts
    sources: torch.Tensor | None = None  # weights round each bright spot, for `keep_flux`
    # For NTGAN:
    target: torch.Tensor | None = None
    level: torch.Tensor | None = None  # the target's noise level
    field: torch.Tensor | None = None  # that level, randomised


def local_variance(noise: np.ndarray, window: int) -> np.ndarray:
    """Xi of VDN's Eq. 3: the squared HWC noise under a Gaussian window, whose deviation is its radius."""
    return cv2.GaussianBlur(noise * noise, (window, window), window // 2).reshape(noise.shape)


class Sampler:
    _held_out = False

    def __init__(
        self, sources: Sequence[Source], recipe: Recipe, root: Path, channels: int, relative: bool = False
    ) -> None:
        self._sources, self._channels, self._seed = sources, channels, recipe.seed
        self._side, self._window = recipe.batch.side, recipe.loss.window
        self._bounds = np.cumsum([source.share for source in sources]) / sum(source.share for source in sources)
        self._size, self._ntgan, self._relative = recipe.batch.size, recipe.ntgan, relative
        self.supplies = [self._open(source, root) for source in sources]

    def _open(self, source: Source, root: Path) -> Library | Harvest | None:
        if source.noise == "harvested":
            return Harvest(root / str(source.noisy), self._side, self._relative)
        return None if source.generated else Library(source, root, self._side, self._size)

    def batch(self, step: int, places: Iterable[int], device: torch.device) -> Patches:
        patches = [self._patch(step, place) for place in places]
        stacked = {name: np.stack([patch[name] for patch in patches], dtype=np.float32) for name in patches[0]}
        return Patches(
            **{name: torch.from_numpy(part).to(device).permute(0, 3, 1, 2) for name, part in stacked.items()}
        )

    def held_out(self, device: torch.device, patches: int = 96) -> list[Patches]:
        """Fixed batches for validation, drawn with a seed that no training step has."""
        other = copy.copy(self)
        other._seed, other._held_out = self._seed + 2**32, True
        return [other.batch(step, range(self._size), device) for step in range(-(-patches // self._size))]

    def _patch(self, step: int, place: int) -> dict[str, np.ndarray]:
        # Sources are dealt evenly through each batch, which steadies the gradient.
        position = (place + np.random.default_rng([self._seed, step]).random()) / self._size % 1
        index = int(np.searchsorted(self._bounds[:-1], position))
        source, supply = self._sources[index], self.supplies[index]
        rng = np.random.default_rng([self._seed, step, place + 1])
        grey = self._channels == 1 or rng.random() < source.grey

        if isinstance(supply, Harvest):
            crops = supply.pair(rng, held_out=self._held_out)
        elif supply is None and source.noise == "none" and rng.random() < 0.75:
            crops = [scenes.graphic(self._side, rng)]
        elif supply is None:
            crops = [(specimens if source.noise == "photons" else scenes).generated(self._side, rng)]
        else:
            crops = self._crops(source, supply, step, rng)
        if source.noise == "photons":
            crops = [*photons.detect(crops[0].mean(2, keepdims=True) ** (2 if supply else 1), rng)]
            crops = crops if self._relative else [crop / (np.quantile(crops[0], 0.99) + 1) for crop in crops]
        elif source.noise in _CAMERAS:
            scene = np.broadcast_to(crops[0], (self._side, self._side, 3)).copy()
            crops = [*_CAMERAS[source.noise](scenes.dim_close_up(scene, rng) if source.noise == "raw" else scene, rng)]
        elif source.graft and len(crops) == 2 and rng.random() < source.graft:
            crops = scenes.grafted(crops[0], crops[1], rng)
        if grey:
            crops = [crop @ LUMA[:, None] if crop.shape[2] == 3 else crop for crop in crops]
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
        doubt = camera.doubt(self._side, rng) if source.noise == "camera" else np.zeros((1, 1, 3), np.float32)
        doubt = doubt @ LUMA[:, None] if grey else doubt
        if self._relative:
            seen, unit = _rescaled(noisy, rng)
            noisy, clean, doubt = seen, seen - (noisy - clean) / unit, doubt / unit
            variance = None if variance is None else variance / unit**2
        xi = local_variance(noisy - clean - doubt, self._window) if variance is None else variance
        parts = {"noisy": noisy, "clean": clean, "xi": xi, "doubt": doubt}
        if any(each.keep_flux for each in self._sources):
            parts["sources"] = _sources(clean, xi) * source.keep_flux**0.5 if source.keep_flux else np.zeros(1)
        parts = {name: np.broadcast_to(part, (self._side, self._side, self._channels)) for name, part in parts.items()}
        parts["weight"] = np.full((1, 1, 1), source.weight)
        if self._ntgan:
            parts |= zip(("target", "level", "field"), targets.draw(parts["clean"], self._ntgan, rng), strict=True)
        return parts

    def _crops(self, source: Source, library: Library, step: int, rng: np.random.Generator) -> list[np.ndarray]:
        """A clean crop, or a noisy and a clean one."""
        pictures = library.pick(step, rng)
        busy = rng.random() < source.detailed
        if source.noise in ("camera", "raw") or (source.noise == "grain" and rng.random() < 0.35):
            crops = [scenes.close_up(*pictures[0], self._side, busy, rng)]
        elif source.noise and busy:
            crops = [scenes.detailed(*pictures[0], self._side, rng)]
        else:
            convert = (
                scaled if self._relative and not source.noise else to_unit
            )  # a relative model's pairs are not clipped
            window = scenes.window(pictures[0][0].shape, self._side, rng)
            crops = [pixels[window] for pixels, _ in pictures]
            crops = [convert(crop, levels) for crop, (_, levels) in zip(crops, pictures, strict=True)]
        return scenes.turned(crops, rng)


def _sources(clean: np.ndarray, xi: np.ndarray) -> np.ndarray:
    """Apertures, with unit norm, round whatever stands clear of the noise and of its surroundings."""
    near, far = (cv2.GaussianBlur(clean.astype("f4"), (0, 0), sigma).reshape(clean.shape) for sigma in (2.5, 7))
    # Spots too faint to find must stay out, or the network makes up for them by brightening the others.
    cores = (near - far > 0.6 * np.sqrt(np.median(xi))).astype("f4")
    weights = cv2.dilate(cores, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))).reshape(clean.shape)
    return weights / (np.linalg.norm(weights) + 1e-6)


def _rescaled(noisy: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A patch as a relative model sees it within a larger picture, and the unit that the model gives its noise in."""
    found = scaling.survey(noisy)
    own = scaling.relative_range(found)
    least, most = (count * found.noise for count in scaling.NOISES_IN_SPAN)
    span = float(np.clip(own.span * log_uniform(rng, 0.7, 3.5), 0.5 * least, 1.3 * most or np.inf))
    black = own.black - rng.random() ** 2 * max(span - own.span, 0.1 * span)
    levels = Range(black, black + span, open=True)
    return to_unit(noisy, levels), span * noise_gain(noisy, levels)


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
