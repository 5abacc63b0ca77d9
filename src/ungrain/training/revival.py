"""Restarting the units that an earlier stage left dead.

A high rate learns fastest, but over thousands of steps it drives most ReLUs of the coarse levels to zero for good.
"""

import torch
from torch import Tensor

from ungrain.networks.base import Network
from ungrain.networks.compact import Block
from ungrain.training.batches import Patches

_LEAST_ACTIVE = 0.004  # the share of positions at which a live unit fires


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
