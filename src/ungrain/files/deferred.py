"""Pixels that are decoded, or denoised, only when their turn comes. That lets a stack be larger than memory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

import numpy as np

_PIXELS_AHEAD = 32_000_000
_PLANES_AHEAD = 16


@dataclass(frozen=True)
class Deferred:
    """Stands in for an array. It tells the shape and type, and fails at any use of the values."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize


def defer(shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], np.ndarray]) -> np.ndarray:
    return cast(np.ndarray, Deferred(shape, dtype, load))


def values(pixels: np.ndarray) -> np.ndarray:
    return pixels.load() if isinstance(pixels, Deferred) else pixels


def in_turn(planes: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each plane's values. The next few are made meanwhile, so that every core has work."""
    ahead: deque[tuple[Future[np.ndarray], int]] = deque()
    with ThreadPoolExecutor(_PLANES_AHEAD) as pool:
        for plane in planes:
            while ahead and (len(ahead) == _PLANES_AHEAD or sum(n for _, n in ahead) + plane.size > _PIXELS_AHEAD):
                yield ahead.popleft()[0].result()
            ahead.append((pool.submit(values, plane), plane.size))
        while ahead:
            yield ahead.popleft()[0].result()
