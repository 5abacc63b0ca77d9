"""What the loss, the loop and the exporter need of a network."""

import math
from typing import NamedTuple

from torch import Tensor, nn

LOG_RANGE = (math.log(1e-8), math.log(1e4))  # the authors' limits on every predicted logarithm


class Posterior(NamedTuple):
    """VDN's variational posterior (Eq. 5), and the result's expected error. All are float32 NCHW."""

    noise: Tensor  # y - mu
    log_variance: Tensor  # the noise variance's mode, beta / (alpha + 1)
    log_error: Tensor  # the expected (mu - x)^2; not in the paper
    # The lower bound's optimum for these two is known in closed form, so a network may leave them out.
    log_m2: Tensor | None = None
    log_alpha: Tensor | None = None
    grain: Tensor | None = None  # what an NTGAN generator adds to mu for a randomised level map


class Network(nn.Module):
    d_net: nn.Module
    s_net: nn.Module
    channels: int
    relative = False  # whether its pictures are scaled by their own background and noise
    alignment: int  # the total stride: sides and tile origins are multiples of it
    margin: int  # pixels at a tile's edge that depend visibly on what lies beyond it
    tile_pixels: int  # the area of a tile that takes up to 300 MB to run


class Generator(Network):
    """Also takes NTGAN's randomised level maps, and gives `grain` for as many pictures as have one."""

    linked = True  # whether that map is added straight to the output: the long connection


class Inference(nn.Module):
    """The outputs that every model file has, whatever method trained it: noise, sigma and error. Then any grain."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        posterior = self.network(*inputs)
        outputs = (posterior.noise, (posterior.log_variance / 2).exp(), (posterior.log_error / 2).exp())
        return outputs if posterior.grain is None else (*outputs, posterior.grain)


def conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)
