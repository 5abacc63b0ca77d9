"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight's gradient covariances.

A convolution's weight is taken as a tensor of outputs x kernel taps x inputs, with a small basis for each axis,
so a step costs little more than Adam's.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_REFRESH_EVERY = 20  # steps between updates of the bases
_MOMENTUM, _MEMORY = 0.95, 0.99


def _rotate(x: Tensor, bases: list[Tensor]) -> Tensor:
    """Multiply each of the last three axes of `x` by its basis. The first axis counts weights."""
    count, outputs, taps, inputs = x.shape
    x = (bases[0].mT @ x.reshape(count, outputs, -1)).view(count, -1, inputs) @ bases[2]
    return bases[1].mT[:, None] @ x.view(count, outputs, taps, inputs)


class Soap(torch.optim.Optimizer):
    """Weights of one shape form a group, whose state is stacked under its first weight."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = (torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights)
            gradient = torch.stack([_as_tensor(each) for each in gradients])
            state = self.state[weights[0]]
            if not state:
                state.update(step=torch.tensor(0.0), mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient))
            step = int(state["step"].add_(1))
            _track_bases(state, gradient, step)
            bases = [state[f"basis{axis}"] for axis in (1, 2, 3)]

            state["mean"].lerp_(gradient, 1 - _MOMENTUM)
            state["power"].lerp_(_rotate(gradient, bases).float().square_(), 1 - _MEMORY)
            update = _rotate(state["mean"], bases).float().mul_((state["power"] + 1e-16).rsqrt_())
            # When a basis turns, the mean can land in a direction that has seen no power yet.
            update.mul_((1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)).clamp_(-1, 1)
            update = _rotate(update, [basis.mT for basis in bases])
            for weight, change in zip(weights, update, strict=True):
                target = weight.movedim(1, -1)
                target.add_(change.view(target.shape), alpha=-group["lr"])


def _as_tensor(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).flatten(1, 2)


def _track_bases(state: dict[str, Tensor], gradient: Tensor, step: int) -> None:
    for axis in (1, 2, 3):
        if step > 1 and step % 2:  # covariances change slowly
            return
        rows = gradient.movedim(axis, 1).flatten(2)
        covariance = (rows @ rows.mT).float()
        if step == 1:
            state[f"covariance{axis}"] = covariance
            state[f"basis{axis}"] = torch.linalg.eigh(covariance.double())[1].flip(-1).float().contiguous()
            continue
        covariance = state[f"covariance{axis}"].lerp_(covariance, 2 * (1 - _MEMORY))
        if step % _REFRESH_EVERY == 0 or step < _REFRESH_EVERY:
            # One round of power iteration, with directions kept in order of strength and Adam's state following them.
            with torch.autocast(gradient.device.type, enabled=False):
                product = covariance @ state[f"basis{axis}"]
            order = (state[f"basis{axis}"] * product).sum(1).argsort(descending=True)
            shape = [len(order), 1, 1, 1]
            shape[axis] = -1
            state["power"] = state["power"].take_along_dim(order.view(shape), axis)
            state[f"basis{axis}"] = torch.linalg.qr(product.take_along_dim(order[:, None], 2))[0].contiguous()
