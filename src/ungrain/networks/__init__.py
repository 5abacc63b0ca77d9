"""The networks in PyTorch, for training and for GPUs. Each maps noisy NCHW pictures in 0..1 to a `Posterior`."""

from typing import Any

import numpy as np
import torch

from ungrain.errors import ModelError
from ungrain.networks.base import Network
from ungrain.networks.compact import Compact
from ungrain.networks.ntgan_compact import CompactGenerator
from ungrain.networks.ntgan_paper import PaperGenerator
from ungrain.networks.paper import Paper

ARCHITECTURES: dict[str, type[Network]] = {
    "compact": Compact,
    "paper": Paper,
    "ntgan-compact": CompactGenerator,
    "ntgan-paper": PaperGenerator,
}


def build(architecture: str, relative: bool = False, **options: Any) -> Network:
    network = ARCHITECTURES[architecture](**options)
    network.relative = relative
    return network


def restore(design: dict[str, Any], weights: dict[str, np.ndarray]) -> Network:
    """A network from a model file's card and weights."""
    try:
        network = build(**design)
        network.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
    except (KeyError, TypeError, RuntimeError) as error:
        raise ModelError("the model's weights do not fit its architecture") from error
    return network
