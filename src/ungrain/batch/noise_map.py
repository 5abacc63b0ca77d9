"""A file's noise maps, one HWC array a frame, as pictures and as a summary."""

from collections.abc import Callable

import numpy as np

from ungrain import files, heatmap
from ungrain.files.metadata.exif import Exif
from ungrain.files.picture import CHANNELS

_COLOURS = {1: "grey", 3: "rgb", 4: "cmyk"}
_SHOWN_SIDE = 1600


def pictures(
    picture: files.Picture, map_of: Callable[[files.Frame], np.ndarray], white: float | None
) -> list[tuple[files.Picture, dict[str, str]]]:
    """A float TIFF that lies exactly over the picture, and the first frame's map, upright and in colour.

    Each comes with the `span` of its record: the range that its values are measured in, or why there is none.
    """
    first = picture.frames[0].loaded()
    exif = Exif().with_orientation(first.orientation) if first.orientation > 1 else Exif()
    one_stack = {frame.pixels.shape for frame in picture.frames} == {first.pixels.shape[:2]}
    shown = map_of(first)

    def frame_of(source: files.Frame) -> files.Frame:
        count = CHANNELS[source.colour] + len(source.data_channels)
        shape = (*source.pixels.shape[:2], count)[: 2 + (count > 1)]

        def load() -> np.ndarray:
            return (shown if source is picture.frames[0] else map_of(source)).reshape(shape)

        stated = files.with_axes_of(picture, exif) if source is picture.frames[0] and one_stack else exif
        colour = _COLOURS[CHANNELS[source.colour]]
        return files.Frame(files.defer(shape, np.dtype(np.float32), load), colour, metadata=files.Metadata(exif=stated))

    frames = [frame_of(frame) for frame in picture.frames]
    span = files.span(first, white) or "the map of a picture in linear light"

    step = -(-max(shown.shape[:2]) // _SHOWN_SIDE)
    values = files.turned(np.sqrt(np.square(shown[::step, ::step], dtype=np.float64).mean(2)), first.orientation, 1)
    drawn = heatmap.draw(values, heatmap.upper_end(values), "sigma, in the input's units")
    return [
        (files.Picture("TIFF", frames), {"span": str(span)}),
        (
            files.Picture("PNG", [files.Frame.of(np.asarray(drawn))]),
            {"span": "a map's picture, unlike the .tif beside it"},
        ),
    ]


def summary(maps: list[np.ndarray]) -> dict[str, float] | None:
    """Over all channels and frames. None if no pixel has a level."""
    steps = [max(1, round((sigma.size / 1e6) ** 0.5)) for sigma in maps]
    values = np.concatenate([sigma[::step, ::step].ravel() for sigma, step in zip(maps, steps, strict=True)])
    values = values[np.isfinite(values)].astype(np.float64)
    if not values.size:
        return None
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
    figures = {"rms": np.sqrt(np.mean(values**2)), "p5": low, "median": median, "p95": high}
    return {name: float(f"{value:.4g}") for name, value in figures.items()}
