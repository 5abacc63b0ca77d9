"""One plane under one model. It is denoised in the background, starting where the user looks."""

import itertools
import threading
from collections.abc import Iterator
from functools import partial

import numpy as np

from ungrain import files, heatmap, pixels
from ungrain.denoiser import Denoiser
from ungrain.errors import Stopped, cause
from ungrain.files.picture import CHANNELS
from ungrain.request import Request, Stack, Strength
from ungrain.tiling import Tile

MAPS = ("sigma", "error")
_MAP_STEP = 4  # S-Net's own resolution
_numbers = itertools.count(1)


class Rendering:
    area = 500_000  # pixels in a tile: few enough that the first come soon, but not mostly margin

    def __init__(self, frame: files.Frame, denoiser: Denoiser, stack: Stack | None) -> None:
        self.number, self.done, self.error = next(_numbers), 0.0, ""
        self.display = files.Display(frame)
        self.height, self.width = files.turned(frame.samples, frame.orientation, 1).shape[:2]
        colour = frame.samples[..., : min(3, CHANNELS[frame.colour])]
        # Whether there is no colour noise to set apart, since the model takes each channel on its own.
        self.grey = colour.shape[2] == 1 or denoiser.model_for(colour).card.relative
        self.tops: dict[str, float] = {}  # where each map's scale ends, in the file's units
        self._frame, self._denoiser, self._stack = frame, denoiser, stack
        self._result = frame.pixels.copy()
        self._maps = [np.zeros(frame.pixels[::_MAP_STEP, ::_MAP_STEP].shape, np.float32) for _ in MAPS]
        self._focus = (frame.pixels.shape[0] / 2, frame.pixels.shape[1] / 2)
        self._stopping = False
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()

    def look_at(self, x: int, y: int) -> None:
        """A point of the upright picture."""
        grids = np.broadcast_arrays(*np.ogrid[: self._result.shape[0], : self._result.shape[1]])
        point = (np.clip(y, 0, self.height - 1), np.clip(x, 0, self.width - 1))
        row, column = (self._upright(grid)[point] for grid in grids)
        self._focus = (row, column)

    def order(self, tiles: list[Tile]) -> Iterator[Tile]:
        def distance(tile: Tile) -> float:
            return sum(
                ((span.kept.start + span.kept.stop) / 2 - at) ** 2 for span, at in zip(tile, self._focus, strict=True)
            )

        left = list(tiles)
        while left:
            left.remove(nearest := min(left, key=distance))
            yield nearest

    def picture_tile(self, place: tuple[slice, slice], scale: int, *, stretch: bool) -> np.ndarray:
        """Noisy and denoised RGB, as six channels, at one `scale`-th of the size."""
        step = max(1, scale // 2)
        blocks = (
            np.atleast_3d(self._upright(each)[place][::step, ::step]) for each in (self._frame.pixels, self._result)
        )
        both = np.dstack([self.display.show(block, stretch=stretch) for block in blocks])
        if scale == 1:
            return both
        both = np.pad(both, [(0, len(both) % 2), (0, both.shape[1] % 2), (0, 0)], "edge").astype(np.uint16)
        return ((both[::2, ::2] + both[1::2, ::2] + both[::2, 1::2] + both[1::2, 1::2] + 2) // 4).astype(np.uint8)

    def map_tile(self, name: str, place: tuple[slice, slice], scale: int) -> np.ndarray:
        """One of MAPS, in colour."""
        values = self._upright(self._maps[MAPS.index(name)])
        spans = zip(place, (self.height, self.width), strict=True)
        picked = values[
            np.ix_(*(np.arange(span.start, min(span.stop, end), scale) // _MAP_STEP for span, end in spans))
        ]
        return heatmap.colours(self._level(picked), self.tops.get(name, 1))

    def _level(self, values: np.ndarray) -> np.ndarray:
        colour = np.atleast_3d(values)[..., : CHANNELS[self._frame.colour]]
        return np.sqrt(np.square(colour, dtype=np.float64).mean(2)) * self._frame.unit

    def _upright(self, array: np.ndarray) -> np.ndarray:
        return files.turned(array, self._frame.orientation, 1)

    def _advance(self, share: float) -> None:
        if self._stopping:
            raise Stopped
        if not self.tops:
            self._find_tops()
        self.done = min(self.done + share, 0.99)

    def _find_tops(self) -> None:
        levels = (self._level(pixels.sparse(values, 256)) for values in self._maps)
        self.tops = {name: heatmap.upper_end(level[level > 0]) for name, level in zip(MAPS, levels, strict=True)}

    def _work(self) -> None:
        frame, direct = self._frame, False

        def denoise(values: np.ndarray, *, white: float | None) -> np.ndarray:
            nonlocal direct
            if values is not frame.pixels:  # CMYK and the like show only once they are whole
                share = values.size / frame.pixels.size / 3
                return self._denoiser.apply(values, Request(white=white), lambda part: self._advance(part * share))[0]
            direct = True
            request = Request(white=white, maps=2, step=_MAP_STEP, stack=self._stack, guide=self)
            return self._denoiser.apply(values, request, self._advance, [self._result, *self._maps])[0]

        def map_of(index: int, values: np.ndarray, *, white: float | None) -> np.ndarray:
            request = Request(Strength(1, 1), white, maps=2)
            return self._denoiser.apply(values, request, lambda _: self._advance(0))[1 + index]

        try:
            self._result = files.transform(files.Picture("", [frame]), denoise).frames[0].pixels
            for index in range(0 if direct or frame.white == 1 else len(MAPS)):
                found = files.noise_map(frame, partial(map_of, index))
                self._maps[index] = found[::_MAP_STEP, ::_MAP_STEP] / frame.unit
            self._find_tops()
        except Stopped:
            return
        except Exception as error:
            self.error = cause(error)
        self.done = 1
