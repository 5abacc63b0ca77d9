"""One picture's way through a network, a tile at a time: pixels, the runtime, pixels."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ungrain import pixels, tiling
from ungrain.request import Request
from ungrain.runtime import Runner
from ungrain.scaling import Survey, lone_outliers

_FEW_COUNTS = 4  # with less noise than this, whole numbers are rounded by dithering
_DIM = 16  # in 8 bits, only a picture this dark has a mean that rounding could spoil


@dataclass(frozen=True)
class TileJob:
    colour: np.ndarray  # HWC, with one channel or three
    alpha: np.ndarray | None
    levels: pixels.Range
    survey: Survey | None  # for a relative model
    request: Request
    runner: Runner
    channels: int  # the network's
    outputs: list[np.ndarray]  # the image; then perhaps sigma, and error

    def do(self, tile: tiling.Tile) -> None:
        seen, kept, inner = zip(tile.rows, tile.columns, strict=True)
        colour = self.colour[seen]
        unit = pixels.to_unit(colour, self.levels)
        holes = unknown = pixels.find_holes(colour, None if self.alpha is None else self.alpha[seen])
        if self.survey and self.survey.fill is not None:  # left alone as a hole is, but known to have no noise
            holes = (colour == self.survey.fill) | (False if unknown is None else unknown)
        if holes is not None:
            unit = pixels.fill_holes(unit, holes)
        if self.survey and self.survey.noise:  # the network never sees a hot pixel, so it cannot spread one
            hot, usual = lone_outliers(unit[..., 0], self.survey.noise / self.levels.span)
            unit[hot] = usual[:, None]
        padding = [(0, span.stop - span.start - extent) for span, extent in zip(seen, unit.shape, strict=False)]
        if np.any(padding):
            unit = np.pad(unit, [*padding, (0, 0)], "reflect")

        inputs = [unit, self.request.field(seen, unit)] if self.request.field else [unit]
        found = [output[inner] for output in self._infer(*inputs)]
        masks = [None if mask is None else mask[inner] for mask in (holes, unknown)]
        for rows in pixels.bands(found[0]):  # so that the arithmetic stays in the cache, and needs no fresh memory
            top = kept[0].start + rows.start
            self._store(
                (slice(top, min(top + rows.stop - rows.start, kept[0].stop)), kept[1]),
                [output[rows] for output in found],
                *(None if mask is None else mask[rows] for mask in masks),
            )

    def _store(
        self, kept: tuple[slice, slice], found: list[np.ndarray], holes: np.ndarray | None, unknown: np.ndarray | None
    ) -> None:
        """Write the network's outputs for the part `kept` of the picture."""
        colour = self.colour[kept]
        if self.levels.open:
            gain = pixels.noise_gain(colour, self.levels)
            found = [output * gain for output in found]
        noise, *maps = found
        if self.request.field:
            noise = noise - maps.pop()

        image, removed = self.outputs[0][kept], self.request.strength.share_of(noise)
        if self.request.strength:
            pixels.subtract(colour, self._dithered(removed, kept), self.levels.span, self._limits, out=image)
        else:
            image[...] = colour
        if holes is not None:
            np.copyto(image, colour, where=holes)

        if len(self.outputs) > 2:  # rounding, and noise that is left in on purpose, are error too
            rounding = 0 if colour.dtype.kind == "f" else (1 + (self._dither is not None)) / 12 / self.levels.span**2
            maps[1] = np.sqrt(maps[1] ** 2 + (noise - removed) ** 2 + rounding)
        sampled = tuple(slice(-span.start % self.request.step, None, self.request.step) for span in kept)
        place = tuple(slice(-(-span.start // self.request.step), -(-span.stop // self.request.step)) for span in kept)
        for output, values in zip(self.outputs[1:], maps, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):  # float64 units may pass float32's range
                np.multiply(values[sampled], self.levels.span, out=output[place])
            if holes is not None:
                output[place][holes[sampled]] = 0
            if unknown is not None:
                output[place][unknown[sampled]] = np.nan

    @cached_property
    def _limits(self) -> pixels.Range | None:
        """Measurements are not clipped, but unsigned ones keep to their depth."""
        if self.request.field:
            return self.request.field.limits
        if not self.levels.open:
            return self.levels
        return pixels.find_range(self.colour, self.request.white, self.alpha) if self.colour.dtype.kind == "u" else None

    @cached_property
    def _dither(self) -> np.ndarray | None:
        """Plain rounding would turn a background of 2.4 counts into one of 2. Each plane gets a pattern of its own."""
        found, dtype = self.survey, self.colour.dtype
        if found is None or dtype.kind == "f" or found.noise >= _FEW_COUNTS:
            return None
        if dtype.itemsize == 1 and found.quantiles(0.5)[0] > _DIM:
            return None
        rng = np.random.default_rng(zlib.crc32(np.nan_to_num(found.means).tobytes()))
        return (rng.random((251, 241, 1), dtype=np.float32) - 0.5) / self.levels.span

    def _dithered(self, removed: np.ndarray, kept: tuple[slice, ...]) -> np.ndarray:
        if self._dither is None:
            return removed
        spans = zip(kept, self._dither.shape, strict=False)
        return removed + (removed != 0) * self._dither[np.ix_(*(np.arange(s.start, s.stop) % n for s, n in spans))]

    def _infer(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if inputs[0].shape[2] == self.channels:
            return self.runner(*inputs)
        if self.channels == 3:  # a grey picture is a colour one with equal channels
            outputs = self.runner(*(each.repeat(3, 2) for each in inputs))
            return [np.einsum("hwc,c->hw", output, pixels.LUMA)[..., None] for output in outputs]
        planes = [[*map(np.copy, self.runner(*(each[..., c, None] for each in inputs)))] for c in range(3)]
        return [np.concatenate(outputs, 2) for outputs in zip(*planes, strict=True)]
