"""One picture's way through a network, a tile at a time: pixels, the runtime, pixels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ungrain import pixels, tiling
from ungrain.errors import UsageError
from ungrain.noise.field import Field
from ungrain.runtime import Runner

_FEW_COUNTS = 4  # with less noise than this, whole numbers are rounded by dithering
_DITHER = np.random.default_rng(0).random((251, 241, 1), dtype=np.float32) * 0.98 - 0.49


@dataclass(frozen=True)
class Strength:
    """The shares of the brightness noise and of the colour noise that are removed."""

    luma: float
    chroma: float

    @classmethod
    def of(cls, strength: float, chroma: float | None) -> Self:
        for name, value in (("strength", strength), ("chroma", chroma)):
            if value is not None and not 0 <= value <= 1:
                raise UsageError(f"{name} must be from 0 to 1, not {value}")
        return cls(float(strength), float(strength if chroma is None else chroma))

    def __bool__(self) -> bool:
        return bool(self.luma or self.chroma)

    def share_of(self, noise: np.ndarray) -> np.ndarray:
        if self.luma == self.chroma or noise.shape[2] == 1:
            return noise if self.luma == 1 else self.luma * noise
        return self.chroma * noise + (self.luma - self.chroma) * np.einsum("hwc,c->hw", noise, pixels.LUMA)[..., None]


@dataclass(frozen=True)
class TileJob:
    colour: np.ndarray  # HWC, with one channel or three
    alpha: np.ndarray | None
    levels: pixels.Range
    limits: pixels.Range | None  # what the result is clipped to
    noise_level: float | None  # roughly, in the picture's units, for a relative model
    strength: Strength
    runner: Runner
    channels: int  # the network's
    outputs: list[np.ndarray]  # the image; then perhaps sigma, and error
    step: int  # between the maps' samples
    field: Field | None

    def do(self, tile: tiling.Tile) -> None:
        seen, kept, inner = zip(tile.rows, tile.columns, strict=True)
        colour = self.colour[seen]
        unit = pixels.to_unit(colour, self.levels)
        holes = pixels.find_holes(colour, None if self.alpha is None else self.alpha[seen])
        if holes is not None:
            unit = pixels.fill_holes(unit, holes)
        padding = [(0, span.stop - span.start - extent) for span, extent in zip(seen, unit.shape, strict=False)]
        if np.any(padding):
            unit = np.pad(unit, [*padding, (0, 0)], "reflect")

        inputs = [unit, self.field(seen, unit)] if self.field else [unit]
        found = [output[inner] for output in self._infer(*inputs)]
        if self.levels.open:
            gain = pixels.noise_gain(colour[inner], self.levels)
            found = [output * gain for output in found]
        noise, *maps = found
        if self.field:
            noise = noise - maps.pop()

        image, removed = self.outputs[0][kept], self.strength.share_of(noise)
        if self.strength:
            pixels.subtract(colour[inner], self._dithered(removed, kept), self.levels.span, self.limits, out=image)
        else:
            image[...] = colour[inner]
        if holes is not None:
            np.copyto(image, colour[inner], where=holes[inner])

        if len(self.outputs) > 2:  # rounding, and noise that is left in on purpose, are error too
            rounding = 0 if colour.dtype.kind == "f" else (1 + self._dithers) / 12 / self.levels.span**2
            maps[1] = np.sqrt(maps[1] ** 2 + (noise - removed) ** 2 + rounding)
        sampled = tuple(slice(-span.start % self.step, None, self.step) for span in kept)
        place = tuple(slice(-(-span.start // self.step), -(-span.stop // self.step)) for span in kept)
        for output, values in zip(self.outputs[1:], maps, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):  # float64 units may pass float32's range
                np.multiply(values[sampled], self.levels.span, out=output[place])
            if holes is not None:
                output[place][holes[inner][sampled]] = np.nan

    @property
    def _dithers(self) -> bool:
        """Plain rounding would turn a background of 2.4 counts into one of 2."""
        return self.colour.dtype.kind != "f" and self.noise_level is not None and self.noise_level < _FEW_COUNTS

    def _dithered(self, removed: np.ndarray, kept: tuple[slice, ...]) -> np.ndarray:
        if not self._dithers:
            return removed
        spans = zip(kept, _DITHER.shape, strict=False)
        return (
            removed + _DITHER[np.ix_(*(np.arange(span.start, span.stop) % n for span, n in spans))] / self.levels.span
        )

    def _infer(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if inputs[0].shape[2] == self.channels:
            return self.runner(*inputs)
        if self.channels == 3:  # a grey picture is a colour one with equal channels
            outputs = self.runner(*(each.repeat(3, 2) for each in inputs))
            return [np.einsum("hwc,c->hw", output, pixels.LUMA)[..., None] for output in outputs]
        planes = [self.runner(*(each[..., channel, None] for each in inputs)) for channel in range(3)]
        return [np.concatenate(outputs, 2) for outputs in zip(*planes, strict=True)]
