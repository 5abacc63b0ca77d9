"""Keeping units alive, and restarting those that an earlier stage left dead.

A high rate learns fastest, but over thousands of steps it drives most ReLUs of the coarse levels to zero for good.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ungrain.networks.base import Network
from ungrain.networks.compact import Block, ResidualUNet
from ungrain.training.batches import Patches

_LEAST_ACTIVE = 0.004  # the share of positions at which a live unit fires


@contextmanager
def dormancy(network: Network, watch: bool = True) -> Iterator[list[Tensor]]:
    """For each coarsest block that runs meanwhile: how far its units' means lie beyond one deviation below firing."""
    found: list[Tensor] = []

    def measure(_layer: object, _inputs: object, output: Tensor) -> None:
        values = output.float().clone()  # the ReLU works in place
        mean = values.mean((0, 2, 3))
        variance = (values.square().mean((0, 2, 3)) - mean.square()).clamp(min=1e-6)
        found.append((-mean * variance.rsqrt() - 1).relu().square().mean())

    coarsest = network.d_net.encoders[-1].modules() if watch and isinstance(network.d_net, ResidualUNet) else ()
    hooks = [block.first.register_forward_hook(measure) for block in coarsest if isinstance(block, Block)]
    try:
        yield found
    finally:
        for hook in hooks:
            hook.remove()


@torch.no_grad()
def revive(network: Network, batches: list[Patches]) -> None:
    """Give each dead unit new input weights and no output, so that the network's results hardly change."""
    inputs: dict[Block, Tensor] = {}
    blocks = [module for module in network.modules() if isinstance(module, Block)]
    hooks = [block.register_forward_pre_hook(lambda block, given: inputs.update({block: given[0]})) for block in blocks]
    network(torch.cat([batch.noisy for batch in batches]))
    for hook in hooks:
        hook.remove()
    for block, x in inputs.items():
        dead = (block.first(x) > 0).float().mean((0, 2, 3)) < _LEAST_ACTIVE
        block.first.weight[dead] = Block(len(dead)).first.weight[dead]
        block.first.bias[dead] -= block.first(x).mean((0, 2, 3))[dead]  # type: ignore[index]
        block.second.weight[:, dead] = 0
