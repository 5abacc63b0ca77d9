"""Re-rendering a picture with other noise: at a chosen level, or like another photograph's."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ungrain import denoiser, pixels
from ungrain.denoiser import Denoiser, Progress
from ungrain.errors import UsageError
from ungrain.layout import ChannelAxis, one_picture
from ungrain.model import GENERATOR
from ungrain.noise import flats
from ungrain.noise.field import Field, Place
from ungrain.noise.profile import Profile
from ungrain.request import Request

_SIDE = 32  # of the patches that a noise's grain is measured on
_MOST_BLOCKS = 12
_UNKNOWN = 1.2  # flat patches this much noisier than S-Net says hold a noise that it does not know

Wanted = Profile | np.ndarray  # another picture's noise, or a map of levels as HWC in 0..1 units


def transfer(
    image: ArrayLike,
    *,
    like: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    seed: int = 0,
    model: str | Path | None = None,
    white: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """`image` with its own noise replaced, in the same shape, dtype and units. Give `like` or `sigma`.

    like: a photograph whose noise is wanted: its level at each brightness, and its grain's size and colour.
    sigma: the standard deviation wanted, in `image`'s units: a number, or a map such as `Result.sigma`. 0 denoises.
    seed: the same picture and seed give the same noise; another picture gets other noise.
    model: a generator's model file, in place of the bundled one.
    white, channel_axis: as for `denoise`. `like` has the same layout as `image`, and a white level of its own.
    """
    if (like is None) == (sigma is None):
        raise UsageError("give either like or sigma")
    generator = denoiser.shared(model or GENERATOR)
    check(generator, seed)
    pixels.check_white(white)
    array = np.asarray(image)
    picture = one_picture(array, channel_axis)

    def laid_out(values: np.ndarray) -> np.ndarray:
        return one_picture(values, channel_axis if values.ndim == 3 else None)

    wanted: Wanted
    if like is not None:
        wanted = measure(generator, laid_out(np.asarray(like)))
    else:
        values = np.asarray(sigma)
        wanted = level_map(
            laid_out(values if values.ndim else values.reshape(1, 1)), pixels.find_range(picture, white).span
        )
    result = np.empty_like(array)
    one_picture(result, channel_axis)[...] = render(generator, picture, wanted, seed, white)
    return result


def check(generator: Denoiser, seed: int) -> None:
    if not generator.model.card.generator:
        raise UsageError(f"the model {generator.model.name} only denoises: transfer needs an NTGAN generator")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"seed must be a whole number from 0, not {seed}")


def level_map(sigma: np.ndarray, span: float) -> np.ndarray:
    """An HWC map in a picture's units, checked and brought to 0..1 units. NaN, as at a map's holes, is no noise."""
    unit = np.nan_to_num(pixels.split_alpha(sigma)[0] / span, posinf=2, neginf=-1).astype(np.float32)
    if unit.min() < 0 or unit.max() > 1 or np.isnan(sigma).all():
        raise UsageError(f"sigma must be from 0 to {span:g}, the range from black to white that it is measured in")
    return unit


def measure(generator: Denoiser, picture: np.ndarray, white: float | None = None) -> Profile:
    """The noise of an HWC picture. S-Net gives its level everywhere; flat patches give its grain."""
    if min(picture.shape[:2]) < 2 * _SIDE:
        raise UsageError(f"a picture must be {2 * _SIDE} pixels or more each way for its noise to be measured")
    parts = flats.blocks(picture, pixels.find_range(picture, white), _MOST_BLOCKS)
    results = [generator.run(part, white=1) for part in parts]
    power, brightness = (
        np.concatenate([getattr(result, name)[::2, ::2].reshape(-1, parts[0].shape[2]) for result in results])
        for name in ("sigma", "image")
    )
    found = flats.find(parts, _SIDE)
    if not len(found.doubt):
        return Profile.silent(parts[0].shape[2])
    noise, base, _ = flats.purest(found)
    estimated = Profile.measure(noise, power**2, brightness)
    if np.mean(noise**2) > _UNKNOWN**2 * np.mean(estimated.level_at(base) ** 2):
        return Profile.measure(noise, noise**2, base)
    return estimated


def render(
    generator: Denoiser,
    picture: np.ndarray,
    wanted: Wanted,
    seed: int,
    white: float | None,
    progress: Progress | None = None,
) -> np.ndarray:
    """An HWC picture with the `wanted` noise."""
    colour = pixels.split_alpha(picture)[0]
    levels = pixels.find_range(picture, white)
    sample = np.nan_to_num(pixels.to_unit(colour[::17, ::17], levels)).clip(0, 1)
    seeds = (int(seed), zlib.crc32(np.rint(255 * sample).astype(np.uint8).tobytes()))
    if isinstance(wanted, Profile):
        noise = wanted.for_channels(colour.shape[2])
        field = Field(seeds, lambda _, tile: noise.level_at(_softened(tile)), noise.kernel())
    else:
        field = Field(seeds, _sampler(wanted, colour.shape), None)

    if picture.dtype.kind != "f":  # a white level that was only guessed is no limit, unless the picture reaches it
        whole = np.iinfo(picture.dtype)
        limits = pixels.Range(
            whole.min, min(levels.white if white or colour.max() == levels.white else np.inf, whole.max)
        )
        low, high = ((limit - levels.black) / levels.span for limit in (limits.black, limits.white))
        field = replace(field, limits=limits, room=(low, high))
    return generator.apply(picture, Request(white=white, field=field), progress)[0]


def _softened(tile: np.ndarray) -> np.ndarray:
    """The 3 x 3 mean, which is nearer the scene's brightness than a noisy pixel is."""
    return pixels.sum_around(np.pad(tile, [(1, 1), (1, 1), (0, 0)], "edge"), 1)[1:-1, 1:-1] / 9


def _sampler(levels: np.ndarray, shape: tuple[int, ...]) -> Callable[[Place, np.ndarray], np.ndarray]:
    """Reads a tile's levels from a map, which is stretched over the picture if its size differs."""
    if levels.shape[2] > shape[2]:
        levels = np.sqrt(np.square(levels).mean(2, keepdims=True))
    if levels.shape[:2] == (1, 1):
        return lambda *_: levels
    planes = [Image.fromarray(levels[..., channel]) for channel in range(levels.shape[2])]
    down, across = (have / need for have, need in zip(levels.shape[:2], shape[:2], strict=True))

    def level(place: Place, tile: np.ndarray) -> np.ndarray:
        (top, bottom), (left, right) = ((s.start, min(s.stop, n)) for s, n in zip(place, shape, strict=False))
        box = (left * across, top * down, min(right * across, planes[0].width), min(bottom * down, planes[0].height))
        size = (right - left, bottom - top)
        inside = np.dstack([np.asarray(plane.resize(size, Image.Resampling.BILINEAR, box)) for plane in planes])
        return np.pad(
            inside, [(0, a - b) for a, b in zip(tile.shape[:2], inside.shape, strict=False)] + [(0, 0)], "edge"
        )

    return level
