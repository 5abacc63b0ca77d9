"""A file's noise maps, one HWC array a frame, as pictures and as a summary."""

import numpy as np
from PIL import Image

from ungrain import files, heatmap
from ungrain.files.metadata import ifd
from ungrain.files.metadata.exif import ORIENTATION, Exif

_TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}  # EXIF's orientations as Pillow's
_COLOURS = {1: "grey", 3: "rgb", 4: "cmyk"}
_SHOWN_SIDE = 1600


def pictures(picture: files.Picture, maps: list[np.ndarray]) -> tuple[files.Picture, files.Picture]:
    """A float TIFF that lies exactly over the picture, and the first frame's map, upright and in colour."""
    orientation = ifd.number(picture.frames[0].metadata.exif.directory, ORIENTATION) or 1
    metadata = files.Metadata(exif=Exif().with_orientation(orientation) if orientation in _TURNS else Exif())
    frames = [
        files.Frame(sigma.squeeze(2) if sigma.shape[2] == 1 else sigma, _COLOURS[sigma.shape[2]], metadata=metadata)
        for sigma in maps
    ]

    step = -(-max(maps[0].shape[:2]) // _SHOWN_SIDE)
    level = Image.fromarray(np.sqrt(np.square(maps[0][::step, ::step], dtype=np.float64).mean(2)).astype(np.float32))
    if orientation in _TURNS:
        level = level.transpose(Image.Transpose(_TURNS[orientation]))
    values = np.asarray(level)
    drawn = heatmap.draw(values, heatmap.upper_end(values), "sigma, in the input's units")
    return files.Picture("TIFF", frames), files.Picture("PNG", [files.Frame.of(np.asarray(drawn))])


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
