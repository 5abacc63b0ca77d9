"""A model's card: the JSON record, inside its `.onnx` file, of what it is and how it was trained."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from ungrain.errors import ModelError

FORMAT = 1
KEY = "ungrain"  # the card's name in the ONNX metadata


@dataclass(frozen=True)
class Card:
    description: str
    network: dict[str, Any]  # the architecture and its options
    channels: int
    alignment: int  # a tile's sides and origin are multiples of this
    margin: int  # pixels at a tile's edge that are cropped away
    tile_pixels: int  # the area of a tile that takes up to 300 MB to run
    parameters: int
    credits: list[str]  # the training data and its terms
    sidd_scenes: list[int]  # the scenes of SIDD's validation set that it has learned from
    stages: list[dict[str, Any]]  # each training run that led here: recipe, steps, minutes, hardware, validation
    relative: bool = False  # whether it takes pictures scaled by their own background and noise, whatever their units
    generator: bool = False  # whether the graph also takes `field` and gives `grain`, as `transfer` needs

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            version = fields.pop("format")
            if version > FORMAT:
                raise ModelError(
                    f"it has model format {version}, and this ungrain reads up to {FORMAT}: upgrade ungrain"
                )
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError("its card is damaged") from error
