"""How an array is to be denoised: the settings that the API, the commands and the viewer hand to the denoiser."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ungrain import pixels
from ungrain.errors import UsageError
from ungrain.layout import ChannelAxis
from ungrain.noise.field import Field
from ungrain.tiling import Tile

_Made = TypeVar("_Made")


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


_WHOLE = Strength(1, 1)


class Guide(Protocol):
    """Decides which part of a picture comes first."""

    area: int  # the most pixels in a tile

    def order(self, tiles: list[Tile]) -> Iterator[Tile]: ...


class Stack:
    """Some HWC planes of a stack, and whatever is made once for all its planes."""

    def __init__(self, samples: list[np.ndarray]) -> None:
        self.samples = samples
        self._made: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


@dataclass(frozen=True)
class Request:
    strength: Strength = _WHOLE
    white: float | None = None
    channel_axis: ChannelAxis = "auto"
    maps: int = 0  # 1 for sigma, 2 for the error too
    step: int = 1  # between the maps' samples, for one picture whose channels come last
    stack: Stack | None = None  # the one that this picture is a plane of
    field: Field | None = None  # a randomised level map, for a generator
    cores: int | None = None  # that the tiles are cut for, if not the denoiser's own
    guide: Guide | None = None
