"""NTGAN's objective (Zhao, Lun and Lam, 2020). Equation numbers are the paper's; docs/ntgan.md lists the departures."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ungrain.networks.base import Generator
from ungrain.networks.ntgan_parts import Discriminator
from ungrain.training import vdn
from ungrain.training.batches import Patches
from ungrain.training.recipe import Loss, Ntgan


class Objective(vdn.Objective):
    """Both players' losses as one sum, in which each term reaches only its own player's weights."""

    network: Generator

    def __init__(self, network: Generator, maps: Loss, options: Ntgan) -> None:
        super().__init__(network, maps)
        self.ntgan = options
        self.discriminator = (
            Discriminator(network.channels, options.discriminator_width) if options.adversarial else None
        )

    def advance(self, done: float) -> None:
        self.network.linked = done >= self.ntgan.link_from

    def forward(self, patches: Patches) -> Tensor:
        options, noisy, clean = self.ntgan, patches.noisy, patches.clean
        target, level, field = patches.target, patches.level, patches.field
        assert target is not None and level is not None and field is not None
        whole = options.reconstruct == "sample"
        some = slice(None if whole else math.ceil(options.judged * len(noisy)))
        field = field[some]
        posterior = self.network(noisy, field if whole or self.discriminator else None)
        denoised, grain = noisy - posterior.noise, posterior.grain

        miss = (denoised + grain if whole else denoised) - (clean if options.reconstruct == "clean" else target)
        if options.norm == "l1":
            distance = miss.abs()  # Eq. 11
        else:
            distance = miss.square() / vdn.prior_width(miss.detach().square(), self.options) / 2
        total = options.reconstruction * (patches.weight * distance).mean()  # Eq. 10
        maps_only = posterior._replace(noise=posterior.noise.detach())
        total = total + vdn.loss(maps_only, noisy, clean, patches.xi, self.options, doubt=patches.doubt)
        if self.discriminator is None:
            return total

        if whole:
            real, fake, condition = target, denoised + grain, level
        else:  # the noise alone, at unit strength: beside a picture, weak noise teaches the discriminator nothing
            scale = level[some].mean((1, 2, 3), keepdim=True) + 1e-3
            real, fake, condition = (target - clean)[some] / scale, grain / scale, clean[some]
        real, fake = (torch.cat([judged, condition], 1) for judged in (real, fake))
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        fooling = softplus(-torch.func.functional_call(self.discriminator, fixed, fake).float()).mean()
        judging = softplus(-self.discriminator(real).float()) + softplus(self.discriminator(fake.detach()).float())
        powers = [noise.square().mean((2, 3)) + 1e-6 for noise in (grain, field)]
        drift = (powers[0] / powers[1]).log().square().mean()
        return total + options.adversarial * fooling + judging.mean() + options.keep_level * drift  # Eq. 12
