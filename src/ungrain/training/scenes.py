"""Clean content for synthetic noise: crops that look like a camera's view at 100%, and generated scenes."""

import string

import cv2
import numpy as np

from ungrain.noise.camera import resize
from ungrain.noise.sensor import log_uniform
from ungrain.pixels import Range, to_unit


def window(shape: tuple[int, ...], side: int, rng: np.random.Generator) -> tuple[slice, slice]:
    top, left = (int(rng.integers(extent - side + 1)) for extent in shape[:2])
    return slice(top, top + side), slice(left, left + side)


def turned(crops: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """All under the same one of the eight flips and turns."""
    turns, flip = int(rng.integers(4)), rng.choice([1, -1])
    return [np.ascontiguousarray(np.rot90(crop, turns)[::flip]) for crop in crops]


def _busiest(picture: np.ndarray, side: int, tries: int, rng: np.random.Generator) -> np.ndarray:
    crops = [picture[window(picture.shape, side, rng)] for _ in range(tries)]
    return max(crops, key=lambda crop: abs(np.diff(crop[::4, :, 0].astype(np.float32))).mean())


def close_up(picture: np.ndarray, levels: Range, side: int, busy: bool, rng: np.random.Generator) -> np.ndarray:
    """A crop that is softer, darker and more varied in colour than a finished web picture, as a camera's are."""
    taken = min(round(side / log_uniform(rng, 0.9, 2.6)), *picture.shape[:2])
    crop = to_unit(_busiest(picture, taken, 4 if busy else 1, rng), levels)
    if rng.random() < 0.75:  # reducing it first removes the picture's own noise from the target
        reduced = min(side, round(taken * 0.6))
        crop = resize(cv2.GaussianBlur(crop, (0, 0), 0.6), reduced, reduced)
    crop = resize(crop, side, side)
    if crop.shape[2] == 3 and rng.random() < 0.5:
        saturation = rng.uniform(0.7, 1.7)
        mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.75, 1.1, (3, 1))
        crop = cv2.transform(crop, rng.permutation(mixing) if rng.random() < 0.3 else mixing)
    if busy:
        crop = crop + (crop - crop.mean((0, 1))) * (
            rng.uniform(0, 0.6) if rng.random() < 0.82 else -rng.uniform(0.2, 0.75)
        )
    if rng.random() < 0.06:
        crop = crop * weave(side, rng)
    if rng.random() < (0.4 if busy else 0.65):
        crop *= rng.uniform(0.25, 1)
    return crop.clip(0, 1)


def dim_close_up(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A square scene as a phone's small pixels see it in poor light: nearer, softer and darker."""
    side = len(scene)
    part = scene[window(scene.shape, round(side / log_uniform(rng, 1.2, 2.2)), rng)]
    scene = cv2.GaussianBlur(resize(part, side, side), (0, 0), 1)
    if rng.random() < 0.25:
        scene *= weave(side, rng)
    return (scene * log_uniform(rng, 0.2, 1.1)).clip(0, 1)


def grafted(noisy: np.ndarray, clean: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """A real pair with made texture under its noise. The few real pairs show far more noise than they do scenes."""
    side = len(clean)
    if rng.random() < 0.45:
        texture = weave(side, rng)
    else:
        texture = dim_close_up((generated if rng.random() < 0.5 else dead_leaves)(side, rng), rng) + 0.05
        texture /= texture.mean((0, 1))
        grey = texture.mean(2, keepdims=True)
        texture = (grey + (texture - grey) * rng.random() * (clean.shape[2] == 3)) ** rng.uniform(0.3, 1.1)
    textured = (clean * texture[..., : clean.shape[2]]).clip(0, 1)
    return [(textured + noisy - clean).clip(0, 1), textured]


def detailed(picture: np.ndarray, levels: Range, side: int, rng: np.random.Generator) -> np.ndarray:
    """The busiest of three crops, varied in scale, contrast and colour. Flat areas are soon learned; texture is not."""
    taken = min(round(side * (rng.uniform(1.1, 1.9) if rng.random() < 0.4 else 1)), *picture.shape[:2])
    crop = resize(to_unit(_busiest(picture, taken, 3, rng), levels), side, side)
    if rng.random() < 0.25:
        crop = rng.permutation(crop, axis=2)
    if rng.random() < 0.5:
        crop = crop * rng.uniform(0.75, 1.2) + rng.uniform(-0.05, 0.08)
    return crop.clip(0, 1)


def generated(side: int, rng: np.random.Generator) -> np.ndarray:
    """Shapes, lines and lettering under uneven light, in RGB: the man-made things that photo collections lack."""
    size = 2 * side
    base, contrast = rng.uniform(0, 255, 3) * rng.uniform(0.2, 1), log_uniform(rng, 25, 200)
    canvas = np.full((size, size, 3), base, np.uint8)
    for _ in range(int(log_uniform(rng, 2, 80)) - 1):
        colour = (base + contrast * (rng.normal() + 0.5 * rng.normal(size=3))).clip(0, 255).tolist()
        start, end = rng.integers(-side // 2, size + side // 2, (2, 2)).tolist()
        reach, thickness = int(log_uniform(rng, 4, size)), int(log_uniform(rng, 1, 12))
        match rng.integers(5):
            case 0:
                axes = (reach, int(reach * rng.uniform(0.3, 1)))
                cv2.ellipse(canvas, start, axes, rng.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
            case 1:
                box = cv2.boxPoints((start, (2 * reach, rng.uniform(0.2, 2) * reach), rng.normal(0, 15)))
                cv2.fillConvexPoly(canvas, box.astype(np.int32), colour, cv2.LINE_AA)
            case 2:
                step = rng.integers(-24, 25, 2)
                for index in range(int(log_uniform(rng, 1, 16))):
                    ends = (np.array([start, end]) + index * step).tolist()
                    cv2.line(canvas, ends[0], ends[1], colour, thickness, cv2.LINE_AA)
            case 3:
                cv2.circle(canvas, start, reach, colour, thickness, cv2.LINE_AA)
            case _:
                text = "".join(rng.choice(list(string.ascii_letters + string.digits), 10))
                origin = (start[0] - side // 2, start[1])
                cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, log_uniform(rng, 0.6, 4), colour, 2)
    scene = cv2.GaussianBlur(resize(to_unit(canvas, Range(0, 255)), side, side), (0, 0), log_uniform(rng, 0.5, 2))
    light = 1 + rng.uniform(0, 0.25) * rng.standard_normal((3, 3, 1), dtype=np.float32)
    return (scene * resize(light, side, side)).clip(0, 1)


def graphic(side: int, rng: np.random.Generator) -> np.ndarray:
    """What no lens has softened, in RGB: pixel art, bar codes, or a screen's lettering and rules."""
    palette = rng.integers(256, size=(int(log_uniform(rng, 2, 17)), 3))
    if rng.random() < 0.4:
        palette = 255 * (palette > 127)
    if rng.random() < 0.25:
        palette = palette[:, :1].repeat(3, 1)
    if rng.random() < 0.5:
        height = int(log_uniform(rng, 2, 17))
        width = height if rng.random() < 0.8 else int(log_uniform(rng, 1, 40))
        cells = palette[rng.integers(len(palette), size=(side // height + 2, side // width + 2))]
        canvas = cells.repeat(height, 0).repeat(width, 1).astype(np.uint8)
        return to_unit(canvas[window(canvas.shape, side, rng)], Range(0, 255))

    canvas = np.full((side, side, 3), 255 if rng.random() < 0.4 else palette[0], np.uint8)
    pitch, kind = int(rng.integers(9, 24)), cv2.LINE_AA if rng.random() < 0.7 else cv2.LINE_8
    for row in range(pitch // 2, side + pitch, pitch):
        colour = palette[rng.integers(1, len(palette))].tolist()
        if rng.random() < 0.2:
            start, end = rng.integers(side, size=(2, 2)).tolist()
            cv2.rectangle(canvas, start, end, colour, int(rng.choice([-1, 1, 1, 2])))
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + 8 * " "), side // 4))
        cv2.putText(canvas, text, (-2, row), cv2.FONT_HERSHEY_SIMPLEX, pitch / 33, colour, 1, kind)
    return to_unit(canvas, Range(0, 255))


def weave(side: int, rng: np.random.Generator) -> np.ndarray:
    """A gain round 1 that repeats as cloth, mesh, brick or wood grain does: a few waves, slowly bent."""

    def slow(cells: int) -> np.ndarray:
        return resize(rng.standard_normal((cells, cells, 1), dtype=np.float32), side, side)[..., 0]

    rows, columns = np.mgrid[:side, :side].astype(np.float32)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.15)
    phases = [
        (rows * np.float32(np.cos(turn)) + columns * np.float32(np.sin(turn)) + log_uniform(rng, 0.2, 3) * slow(3))
        * (2 * np.pi / log_uniform(rng, 4.5, 26))
        + rng.uniform(0, 7)
        for turn in (angle, angle + rng.normal(np.pi / 2, 0.25))
    ]
    waves = np.sin(phases[0])
    for first, second in ((0, 1), (2, 0), (1, 1), (1, -1)):
        waves += rng.random() ** 3 * np.sin(first * phases[0] + second * phases[1] + rng.uniform(0, 7))
    waves = waves * (1 + rng.uniform(0, 0.4) * slow(4)) + rng.uniform(0, 0.6) * slow(side // int(rng.integers(3, 8)))
    return np.exp(log_uniform(rng, 0.02, 0.25) * waves, dtype=np.float32)[..., None]


def dead_leaves(side: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of every size, shaded and textured, in RGB. Their statistics are near a photograph's."""
    canvas = np.full((2 * side, 2 * side, 4), 128, np.uint8)  # the fourth channel is each shape's roughness
    count = int(log_uniform(rng, 40, 4000))
    for radius in np.sort(2 * side / 3 / np.sqrt(rng.uniform(1, 2 * count, count)) * rng.uniform(0.3, 2, count))[::-1]:
        shade = rng.lognormal(4.5, 0.45)
        colour = [*(shade * rng.lognormal(0, 0.16, 3)).clip(0, 255), 255 * rng.random() ** 3]
        centre = rng.uniform(0, 2 * side, 2).tolist()
        if rng.random() < 0.5:
            box = (
                centre,
                (2 * radius / (squash := log_uniform(rng, 0.2, 1)), 2 * radius * squash),
                rng.uniform(0, 180),
            )
            cv2.ellipse(canvas, box, colour, -1)
        else:
            cv2.fillPoly(canvas, [rng.normal(centre, radius, (3, 2)).astype(np.int32)], colour)
    scene = resize(to_unit(canvas, Range(0, 255)), side, side)

    def waves(*sizes: int) -> np.ndarray:
        return sum(resize(rng.standard_normal((n, n, 1), dtype=np.float32), side, side) for n in sizes)  # type: ignore[return-value]

    texture = scene[..., 3:] * waves(side // 12, side // 6, side // 3, 2 * side // 3)
    return (scene[..., :3] * np.exp(0.15 * waves(3, 8) + 0.12 * texture)).clip(0, 1)
