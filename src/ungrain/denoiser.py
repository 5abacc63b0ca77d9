"""The one inference path: from an array to its pictures, their model and range, and their tiles on every core."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ungrain import pixels, scaling, tiling
from ungrain.errors import UsageError
from ungrain.layout import ChannelAxis, Layout
from ungrain.model import DEFAULT, MONO, OUTPUTS, Model, locate
from ungrain.request import Request, Stack, Strength
from ungrain.tile_job import TileJob

Progress = Callable[[float], object]

_FULL_TILES_IN_FLIGHT = 6  # with more cores than this, tiles shrink, so that memory stays bounded
_WORTH_COMPILING = 3_000_000  # pixels; compiling for one shape of tile takes 0.1 s, and saves 0.03 s a megapixel
SURVEYED_PLANES = 7


@dataclass(frozen=True)
class Result:
    image: np.ndarray  # in the input's shape, dtype and units
    sigma: np.ndarray  # the noise's standard deviation; float32, in the input's shape and units
    error: np.ndarray  # the standard deviation of (image - truth), likewise


class Denoiser:
    """A model, ready for any number of pictures, from any number of threads.

    `model` is a bundled model's name or a model file. By default it is "photo" for colour pictures and "mono" for all
    else. `device` is "cpu", or "cuda", "cuda:N" or "mps" where PyTorch is installed. `precision` is "auto" (the
    CPU's best), "float32", "bfloat16" or "int8". `threads` defaults to every core that the process may use.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.options = {"device": device, "precision": precision}
        self._open = partial(Model, device=device, precision=precision, threads=threads)
        self.chooses = not model
        self.model = self._open(model or DEFAULT)
        self._workers = ThreadPoolExecutor(self.model.threads, "ungrain")

    def for_model(self, model: str | Path | None) -> "Denoiser":
        """Another model, run in the same way."""
        return Denoiser(model, threads=self.model.threads, **self.options)

    @cached_property
    def _mono(self) -> Model:
        return self._open(MONO)

    @property
    def name(self) -> str:
        return f"{DEFAULT}, {MONO}" if self.chooses else self.model.name

    @cached_property
    def digest(self) -> str:
        """Stands for the weights of every model that this may use."""
        return hashlib.sha256(self.model.onnx + (locate(MONO).read_bytes() if self.chooses else b"")).hexdigest()[:16]

    def denoise(
        self,
        image: ArrayLike,
        *,
        strength: float = 1,
        chroma: float | None = None,
        white: float | None = None,
        channel_axis: ChannelAxis = "auto",
        out: np.ndarray | None = None,
        progress: Progress | None = None,
    ) -> np.ndarray:
        """`image` without its noise, in the same shape, dtype and units.

        image: a picture or a stack of them, as integers or floats. A last axis of 1 to 4 holds channels (2 and 4 end
            in straight alpha); rows and columns are the last two other axes.
        strength: the share of the noise to remove, from 0 (the input, exactly) to 1.
        chroma: that share for colour noise alone; by default, `strength`.
        white: the value of full white; by default it is found from the dtype and the values.
        channel_axis: the axis that holds any number of channels, or None if there is none.
        out: another array of the same shape and dtype, for the result; a memory map, if the stack is a large one.
        progress: called with each further share of the work that is done; the shares sum to 1.
        """
        array = np.asarray(image)
        if out is not None and (
            not isinstance(out, np.ndarray)
            or (out.shape, out.dtype) != (array.shape, array.dtype)
            or np.may_share_memory(out, array)
        ):
            raise UsageError("out must be another array, of the same shape and dtype as the image")
        request = Request(Strength.of(strength, chroma), white, channel_axis)
        return self.apply(array, request, progress, None if out is None else [out])[0]

    def run(
        self,
        image: ArrayLike,
        *,
        strength: float = 1,
        chroma: float | None = None,
        white: float | None = None,
        channel_axis: ChannelAxis = "auto",
        progress: Progress | None = None,
    ) -> Result:
        """As `denoise`, with a map of the noise and an error bar."""
        return Result(*self.apply(image, Request(Strength.of(strength, chroma), white, channel_axis, maps=2), progress))

    def apply(
        self, image: ArrayLike, request: Request, progress: Progress | None = None, out: list[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """The image, and the maps asked for. This is for ungrain's own commands."""
        array = np.asarray(image)
        layout = Layout.of(array, request.channel_axis)
        pixels.check_white(request.white)
        sampled = array[:: request.step, :: request.step].shape
        results = out or [np.empty(array.shape, array.dtype), *(np.zeros(sampled, "f4") for _ in range(request.maps))]
        report = progress or (lambda _: None)
        if not (request.maps or request.strength):
            results[0][...] = array
            report(1)
            return results

        running: deque[tuple[Future[None], float]] = deque()

        def finish(leaving: int) -> None:
            while len(running) > leaving:
                future, share = running.popleft()
                future.result()
                report(share)

        for job, tile, share in self._tiles(layout.view(array), [*map(layout.view, results)], layout, request):
            running.append((self._workers.submit(job.do, tile), share))
            finish(2 * self.model.threads)
        finish(0)
        return results

    def _tiles(
        self, view: np.ndarray, results: list[np.ndarray], layout: Layout, request: Request
    ) -> Iterator[tuple[TileJob, tiling.Tile, float]]:
        """Each piece of the work, with its share of the whole. The arrays' last axes are rows, columns and channels."""
        indices, count = [*np.ndindex(view.shape[:-3])], view.shape[-1] - layout.alpha
        stack = request.stack or Stack([view[index] for index in pixels.spread(indices, SURVEYED_PLANES)])
        planes, samples = len(indices), stack.samples

        def alpha_of(picture: np.ndarray) -> np.ndarray | None:
            return picture[..., -1:] if layout.alpha else None

        middle = samples[len(samples) // 2]
        model = self.model_for(middle[..., :count], alpha_of(middle), named=layout.named)
        card, threads = model.card, request.cores or model.threads
        area = int(card.tile_pixels * min(1, _FULL_TILES_IN_FLIGHT / threads))
        groups = [slice(0, 3)] if count == 3 and not card.relative else [slice(c, c + 1) for c in range(count)]
        tiles = tiling.plan(
            *view.shape[-3:-1],
            alignment=card.alignment,
            margin=card.margin,
            area=min(area, request.guide.area) if request.guide else area,
            workers=1 if planes * len(groups) >= threads or request.stack else threads,
        )
        height, width = (span.seen.stop - span.seen.start for span in tiles[0])
        work = height * width * len(tiles) * len(groups) * max(planes, len(samples))
        outputs = ("noise", "grain") if request.field else OUTPUTS[: 3 if request.maps else 1]
        shape, in_int8 = (height, width) if work >= _WORTH_COMPILING else None, model.uses_int8(view.dtype)
        runner = stack.shared((outputs, shape), lambda: model.runner(*outputs, shape=shape, in_int8=in_int8))

        def scale_of(group: slice) -> scaling.Scale:
            return scaling.Scale([(each[..., group], alpha_of(each)) for each in samples], request.white, card.relative)

        scales = stack.shared("scales", lambda: [*map(scale_of, groups)])
        for index in indices:
            alpha, jobs = alpha_of(view[index]), []
            if alpha is not None:
                results[0][index][..., -1:] = alpha
            for group, scale in zip(groups, scales, strict=True):
                colour, targets = view[index][..., group], [result[index][..., group] for result in results]
                jobs.append(TileJob(colour, alpha, *scale.of(colour, alpha), request, runner, card.channels, targets))
            for tile in request.guide.order(tiles) if request.guide else tiles:
                for job in jobs:
                    yield job, tile, 1 / (len(tiles) * planes * len(groups))

    def model_for(self, colour: np.ndarray, alpha: np.ndarray | None = None, *, named: bool = False) -> Model:
        if self.chooses and (needs_mono(colour, alpha) or (named and scaling.are_unrelated(colour))):
            return self._mono
        return self.model


def needs_mono(colour: np.ndarray, alpha: np.ndarray | None = None) -> bool:
    return colour.shape[2] != 3 or scaling.is_faint(colour, alpha)


def denoise(
    image: ArrayLike,
    *,
    model: str | Path | None = None,
    strength: float = 1,
    chroma: float | None = None,
    white: float | None = None,
    channel_axis: ChannelAxis = "auto",
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`image` without its noise, in the same shape, dtype and units. See `Denoiser.denoise` for the options."""
    return shared(model).denoise(
        image, strength=strength, chroma=chroma, white=white, channel_axis=channel_axis, out=out
    )


def shared(model: str | Path | None) -> Denoiser:
    """A denoiser that stays loaded between calls, until its file changes."""
    path = locate(model).resolve() if model else None
    return _loaded(path, path.stat().st_mtime_ns if path else 0)


@lru_cache(maxsize=3)
def _loaded(path: Path | None, modified: int) -> Denoiser:
    return Denoiser(path)
