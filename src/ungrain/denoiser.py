"""The one inference path: pixels, tiles, the runtime, pixels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ungrain import pixels, tiling
from ungrain.errors import UsageError
from ungrain.model import DEFAULT, OUTPUTS, Model, locate
from ungrain.noise.field import Field
from ungrain.runtime import Runner

Progress = Callable[[float], object]

_FULL_TILES_IN_FLIGHT = 8  # with more cores than this, tiles shrink, so that memory stays bounded


@dataclass(frozen=True)
class Result:
    image: np.ndarray  # in the input's shape, dtype and units
    sigma: np.ndarray  # the noise's standard deviation; float32, in the input's shape and units
    error: np.ndarray  # the standard deviation of (image - truth), likewise


@dataclass(frozen=True)
class Strength:
    """The shares of the brightness noise and of the colour noise that are removed."""

    luma: float
    chroma: float

    @classmethod
    def of(cls, strength: float, chroma: float | None) -> "Strength":
        for name, value in (("strength", strength), ("chroma", chroma)):
            if value is not None and not 0 <= value <= 1:
                raise UsageError(f"{name} must be from 0 to 1, not {value}")
        return cls(float(strength), float(strength if chroma is None else chroma))

    def share_of(self, noise: np.ndarray) -> np.ndarray:
        if self.luma == self.chroma or noise.shape[2] == 1:
            return noise if self.luma == 1 else self.luma * noise
        return self.chroma * noise + (self.luma - self.chroma) * np.einsum("hwc,c->hw", noise, pixels.LUMA)[..., None]


class Denoiser:
    """A model, ready for any number of pictures, from any number of threads.

    `model` is a bundled model's name or a model file. `device` is "cpu", or "cuda", "cuda:N" or "mps" where
    PyTorch is installed. `precision` is "auto" (bfloat16 where the CPU has it), "float32" or "bfloat16".
    `threads` defaults to every core that the process may use.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.model = Model(model or DEFAULT, device=device, precision=precision, threads=threads)
        self._workers = ThreadPoolExecutor(self.model.threads, "ungrain")

    def denoise(
        self,
        image: ArrayLike,
        *,
        strength: float = 1,
        chroma: float | None = None,
        white: float | None = None,
        channel_axis: int | None = None,
        progress: Progress | None = None,
    ) -> np.ndarray:
        """`image` without its noise, in the same shape, dtype and units.

        image: height x width, or with 1 to 4 channels (2 and 4 end in straight alpha); integers or floats.
        strength: the share of the noise to remove, from 0 (the input, exactly) to 1.
        chroma: that share for colour noise alone; by default, `strength`.
        white: the value of full white; by default it is found from the dtype and the values.
        channel_axis: the axis that holds the channels, if not the last.
        progress: called with each further share of the work that is done; the shares sum to 1.
        """
        return self._run(image, Strength.of(strength, chroma), white, channel_axis, progress, maps=0)[0]

    def run(
        self,
        image: ArrayLike,
        *,
        strength: float = 1,
        chroma: float | None = None,
        white: float | None = None,
        channel_axis: int | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """As `denoise`, with a map of the noise and an error bar."""
        return Result(*self._run(image, Strength.of(strength, chroma), white, channel_axis, progress, maps=2))

    def with_sigma(
        self,
        image: ArrayLike,
        strength: Strength,
        *,
        white: float | None = None,
        step: int = 1,
        progress: Progress | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image and `sigma[::step, ::step]`, in less memory than `run` takes. Channels come last."""
        clean, sigma = self._run(image, strength, white, None, progress, maps=1, step=step)
        return clean, sigma

    def with_field(
        self, image: np.ndarray, field: Field, *, white: float | None, progress: Progress | None
    ) -> np.ndarray:
        """The image as a generator renders it for a randomised level map. Channels come last."""
        return self._run(image, Strength(1, 1), white, None, progress, maps=0, field=field)[0]

    def _run(
        self,
        image: ArrayLike,
        strength: Strength,
        white: float | None,
        channel_axis: int | None,
        progress: Progress | None,
        *,
        maps: int,
        step: int = 1,
        field: Field | None = None,
    ) -> list[np.ndarray]:
        array = np.asarray(image)
        picture = pixels.channels_last(array, channel_axis)
        levels = pixels.find_range(picture, white)
        results = [array.copy(), *(np.zeros(array[::step, ::step].shape, np.float32) for _ in range(maps))]
        if not (maps or strength.luma or strength.chroma):
            if progress:
                progress(1)
            return results

        card, threads = self.model.card, self.model.threads
        area = int(card.tile_pixels * min(1, _FULL_TILES_IN_FLIGHT / threads))
        tiles = tiling.plan(
            *picture.shape[:2], alignment=card.alignment, margin=card.margin, area=area, workers=threads
        )
        outputs = [pixels.split_alpha(pixels.channels_last(result, channel_axis))[0] for result in results]
        runner = self.model.runner(*(("noise", "grain") if field else OUTPUTS[: 3 if maps else 1]))
        job = _Job(picture, levels, strength, runner, card.channels, outputs, step, field)
        for _ in self._workers.map(job.do, tiles):
            if progress:
                progress(1 / len(tiles))
        return results


@dataclass(frozen=True)
class _Job:
    picture: np.ndarray
    levels: pixels.Range
    strength: Strength
    runner: Runner
    channels: int  # the network's
    outputs: list[np.ndarray]  # the image's colour channels, which start as the input's; then perhaps sigma, and error
    step: int  # between the maps' samples
    field: Field | None

    def do(self, tile: tiling.Tile) -> None:
        seen, kept, inner = zip(tile.rows, tile.columns, strict=True)
        colour, alpha = pixels.split_alpha(self.picture[seen])
        unit, holes = pixels.to_unit(colour, self.levels), pixels.find_holes(colour, alpha)
        if holes is not None:
            unit = pixels.fill_holes(unit, holes)
        padding = [(0, span.stop - span.start - extent) for span, extent in zip(seen, unit.shape, strict=False)]
        if np.any(padding):
            unit = np.pad(unit, [*padding, (0, 0)], "reflect")

        inputs = [unit, self.field(seen, unit)] if self.field else [unit]
        noise, *maps = (output[inner] for output in self._infer(*inputs))
        if self.field:
            noise = noise - maps.pop()
        image, removed = self.outputs[0][kept], self.strength.share_of(noise)
        if self.strength.luma or self.strength.chroma:
            pixels.subtract(colour[inner], removed, self.levels, out=image, free=self.field is not None)
        if holes is not None:
            np.copyto(image, colour[inner], where=holes[inner])

        if len(self.outputs) > 2:  # rounding, and noise that is left in on purpose, are error too
            rounding = 0 if colour.dtype.kind == "f" else 1 / 12 / self.levels.span**2
            maps[1] = np.sqrt(maps[1] ** 2 + (noise - removed) ** 2 + rounding)
        sampled = tuple(slice(-span.start % self.step, None, self.step) for span in kept)
        place = tuple(slice(-(-span.start // self.step), -(-span.stop // self.step)) for span in kept)
        for output, values in zip(self.outputs[1:], maps, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):  # float64 units may pass float32's range
                np.multiply(values[sampled], self.levels.span, out=output[place])
            if holes is not None:
                output[place][holes[inner][sampled]] = np.nan

    def _infer(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if inputs[0].shape[2] == self.channels:
            return self.runner(*inputs)
        if self.channels == 3:  # a grey picture is a colour one with equal channels
            outputs = self.runner(*(each.repeat(3, 2) for each in inputs))
            return [np.einsum("hwc,c->hw", output, pixels.LUMA)[..., None] for output in outputs]
        planes = [self.runner(*(each[..., channel, None] for each in inputs)) for channel in range(3)]
        return [np.concatenate(outputs, 2) for outputs in zip(*planes, strict=True)]


def denoise(
    image: ArrayLike,
    *,
    model: str | Path | None = None,
    strength: float = 1,
    chroma: float | None = None,
    white: float | None = None,
    channel_axis: int | None = None,
) -> np.ndarray:
    """`image` without its noise, in the same shape, dtype and units. See `Denoiser.denoise` for the options."""
    denoiser = shared(model or DEFAULT)
    return denoiser.denoise(image, strength=strength, chroma=chroma, white=white, channel_axis=channel_axis)


def shared(model: str | Path) -> Denoiser:
    """A denoiser that stays loaded between calls, until its file changes."""
    path = locate(model).resolve()
    return _loaded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=3)
def _loaded(path: Path, modified: int) -> Denoiser:
    return Denoiser(path)
