"""Runs a denoiser, which knows only grey, RGB and straight alpha, on whatever a file holds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Protocol

import numpy as np

from ungrain.files import spaces
from ungrain.files.deferred import Deferred, defer
from ungrain.files.picture import CHANNELS, Frame, Picture
from ungrain.files.stretch import Stretch
from ungrain.pixels import find_range

# Frames that need mapping go through in blocks, so that their float copies stay of a fixed size.
_BLOCK = 2048
_MARGIN = 128


class Denoise(Protocol):
    def __call__(self, pixels: np.ndarray, /, *, white: float | None) -> np.ndarray: ...


def transform(picture: Picture, denoise: Denoise, white: float | None = None, *, in_blocks: bool = True) -> Picture:
    """The picture with every frame denoised. Pixels that `denoise` does not change come back exactly.

    `white` overrides the white level that the file states or its values show. Without `in_blocks`, `denoise`
    always sees whole frames. A deferred frame stays deferred.
    """

    def later(frame: Frame) -> Frame:
        def work() -> np.ndarray:
            return _denoised(frame.loaded(), denoise, white, in_blocks).pixels

        if frame.white == 1:
            return frame
        if isinstance(frame.pixels, Deferred):
            return replace(frame, pixels=defer(frame.pixels.shape, frame.pixels.dtype, work))
        return replace(frame, pixels=work())

    frames = [later(frame) for frame in picture.frames]
    notes = picture.notes
    if any(frame.white == 1 for frame in picture.frames):
        notes += ("One-bit images are left as they are.",)
    return replace(picture, frames=frames, notes=notes)


def noise_map(frame: Frame, sigma_of: Denoise, white: float | None = None) -> np.ndarray:
    """The noise level of a frame's colour and data channels, as HWC in the units that the file states."""
    colour = spaces.unwrap(frame, frame.samples[..., : CHANNELS[frame.colour]])
    if frame.mosaic:
        sigma_of = _by_filter(sigma_of)
    if frame.key is not None:
        colour = np.where((colour == frame.key).all(2, keepdims=True), np.nan, colour)
    if stretch := Stretch.of(frame):
        peak = spaces.finite_range(colour)[1]
        values = (colour / peak).astype(np.float32)
        return sigma_of(stretch.apply(values), white=1.0) * peak / stretch.slope(values)
    parts = [colour[..., :3], colour[..., 3:]] if frame.colour == "cmyk" else [colour]
    parts += [frame.samples[..., channel, None] for channel in frame.data_channels]
    return np.concatenate([sigma_of(part, white=white or white_level(frame)) for part in parts], axis=2) * frame.unit


def span(frame: Frame, white: float | None = None) -> float | None:
    """The range from black to white in a frame's stored units. None if the model sees it through a curve."""
    return None if Stretch.of(frame) else (white or white_level(frame)) * frame.unit


def _denoised(frame: Frame, denoise: Denoise, white: float | None, in_blocks: bool) -> Frame:
    stated = white or frame.white
    if frame.mosaic:
        denoise = _by_filter(denoise)
    count = CHANNELS[frame.colour]
    stretch = Stretch.of(frame)
    plain = frame.colour in ("grey", "rgb") and frame.alpha in (None, count)
    plain = plain and not (frame.premultiplied or frame.negative or frame.key or stretch)
    used = count + (frame.alpha is not None)
    if plain and frame.samples.shape[2] == used:
        return replace(frame, pixels=denoise(frame.pixels, white=stated))

    if frame.scale and frame.key:  # Blanks go as transparent pixels, so that the rest keep their type.
        known = frame.pixels != frame.key
        clean = denoise(np.dstack([frame.pixels, known.astype(frame.pixels.dtype)]), white=stated)[..., 0]
        return replace(frame, pixels=np.where(known & (clean != frame.key), clean, frame.pixels))

    result = replace(frame, pixels=frame.pixels.copy())
    if plain:
        main = 0 if used == 1 else slice(used)
        result.samples[..., main] = denoise(frame.samples[..., main], white=stated)
    else:
        level = white_level(frame) if white is None or frame.colour in spaces.OPPONENT else white
        if stretch:
            level = spaces.finite_range(frame.samples[..., :count])[1]
        spans = (
            _spans(length, _BLOCK if in_blocks and frame.colour != "grey" else length)
            for length in frame.pixels.shape[:2]
        )
        for (rows, own_rows), (columns, own_columns) in product(*spans):
            block = _denoised_block(frame, frame.samples[rows, columns], level, stretch, denoise)
            result.samples[rows, columns][own_rows, own_columns, :count] = block[own_rows, own_columns]
    for channel in frame.data_channels:
        result.samples[..., channel] = denoise(frame.samples[..., channel], white=stated)
    return result


def _by_filter(denoise: Denoise) -> Denoise:
    """Takes a colour mosaic as four grey pictures, so that its colours do not mix."""

    def each(pixels: np.ndarray, /, *, white: float | None) -> np.ndarray:
        parts = {cell: denoise(pixels[cell[0] :: 2, cell[1] :: 2], white=white) for cell in np.ndindex(2, 2)}
        result = np.empty(pixels.shape, parts[0, 0].dtype)
        for (row, column), part in parts.items():
            result[row::2, column::2] = part
        return result

    return each


def white_level(frame: Frame) -> float:
    """The white level of the colour channels: stated by the file, or else shown by the values."""
    if frame.white or frame.colour in spaces.OPPONENT:
        return frame.full_scale
    return find_range(frame.samples[..., : min(CHANNELS[frame.colour], 3)]).white


def _spans(length: int, side: int) -> Iterator[tuple[slice, slice]]:
    """Each block's range with its margins, and the part of that range which is its own."""
    for start in range(0, length, side):
        first = max(start - _MARGIN, 0)
        yield slice(first, start + side + _MARGIN), slice(start - first, start - first + side)


def _denoised_block(
    frame: Frame, block: np.ndarray, level: float, stretch: Stretch | None, denoise: Denoise
) -> np.ndarray:
    """The block's colour channels. Only the change is mapped back, so no rounding touches the picture itself."""
    with np.errstate(all="ignore"):  # Non-finite pixels pass through the arithmetic, and then get no change.
        alpha = spaces.opacity(frame, block)
        change = _change(frame, spaces.unpack(frame, block, alpha, level), alpha, stretch, denoise)
        if alpha is not None:
            change *= alpha if frame.premultiplied else alpha > 0
        change = np.nan_to_num(change, copy=False, posinf=0, neginf=0)

        stored = spaces.unwrap(frame, block[..., : change.shape[2]])
        values = change.astype(np.result_type(stored, np.float32), copy=False)
        values *= -level if frame.negative else level
        unchanged = values == 0
        values += stored
        if stored.dtype.kind == "f":
            limits = np.finfo(stored.dtype)
            np.clip(values, limits.min, limits.max, out=values)
        else:
            top = np.maximum(block[..., frame.alpha, None], stored) if frame.premultiplied else frame.full_scale
            np.clip(np.rint(values, out=values), np.iinfo(stored.dtype).min, top, out=values)
        result = np.where(unchanged, stored, values.astype(stored.dtype))
    if frame.key is not None:  # An opaque pixel must not land on the transparent colour.
        result = np.where((result == frame.key).all(axis=2, keepdims=True), stored, result)
    return spaces.unwrap(frame, result)


def _change(
    frame: Frame, values: np.ndarray, alpha: np.ndarray | None, stretch: Stretch | None, denoise: Denoise
) -> np.ndarray:
    def run(shown: np.ndarray) -> np.ndarray:
        pixels = shown if alpha is None else np.concatenate([shown, alpha], axis=2)
        clean = denoise(pixels[..., 0] if pixels.shape[2] == 1 else pixels, white=1.0)
        return np.atleast_3d(clean)[..., : shown.shape[2]]

    if stretch:
        shown = stretch.apply(values)
        return stretch.change(shown, run(shown))
    if frame.colour in spaces.OPPONENT:
        to_rgb, from_rgb = spaces.OPPONENT[frame.colour]
        shown = to_rgb(values)
        return from_rgb(run(shown)) - from_rgb(shown)
    if frame.colour == "cmyk":  # The light that cyan, magenta and yellow let through is red, green and blue.
        return np.concatenate([run(values[..., :3]), run(values[..., 3:])], axis=2) - values
    return run(values) - values
