"""The ranges of a network's inner values, which let the CPU runtime work in 8-bit integers."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ungrain.networks.base import Network
from ungrain.networks.compact import Block

Ranges = dict[str, list[list[float]]]


@torch.no_grad()
def measure(network: Network, pictures: Sequence[Tensor]) -> Ranges:
    """For the weights of each convolution in D-Net's blocks: each input channel's least, greatest and mean value.

    The last blocks are left out, to stay in floating point: they cause most of int8's error, and all of its specks.
    """
    parts = network.d_net.named_modules(prefix="d_net")
    blocks = {at: part for at, part in parts if isinstance(part, Block) and not at.startswith("d_net.decoders.0.")}
    names = {layer: f"{at}.{name}.weight" for at, block in blocks.items() for name, layer in block.named_children()}
    seen = defaultdict(list)

    def note(layer: nn.Module, given: tuple[Tensor]) -> None:
        values, axes = given[0], (0, 2, 3)
        seen[names[layer]].append(torch.stack([values.amin(axes), values.amax(axes), values.mean(axes)]))

    hooks = [layer.register_forward_pre_hook(note) for layer in names]
    for batch in pictures if hooks else []:
        network(batch)
    for hook in hooks:
        hook.remove()
    summaries = {name: torch.stack(each, 1) for name, each in seen.items()}
    return {
        name: [[float(f"{value:.3g}") for value in row.tolist()] for row in (low.amin(0), high.amax(0), mean.mean(0))]
        for name, (low, high, mean) in summaries.items()
    }
