"""The parts of NTGAN's networks (Zhao, Lun and Lam, 2020, figure 1) that both sizes of generator use."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ungrain.networks.base import conv


def prelu_layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for a, b in pairwise(widths) for layer in (conv(a, b), nn.PReLU(b))))


class SpatialAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heat, self.mix = nn.Conv2d(2, 1, 1), nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x + self.heat(summary).sigmoid() * self.mix(x)


class ChannelAttention(nn.Module):
    """A weight from 0 to 1 for each channel.

    The paper averages over the whole picture, which would make tiles disagree. This averages over `window` cells of
    `cell` positions each way, which is the same thing on a training patch that every window covers.
    """

    def __init__(self, width: int, cell: int, window: int) -> None:
        super().__init__()
        self.squeeze, self.slope, self.excite = nn.Conv2d(width, 4, 1), nn.PReLU(4), nn.Conv2d(4, width, 1)
        self.cell, self.window = cell, window

    def forward(self, x: Tensor) -> Tensor:
        cells = self.squeeze(functional.avg_pool2d(x, self.cell)).float()
        means = functional.avg_pool2d(cells, self.window, 1, self.window // 2, count_include_pad=False)
        return functional.interpolate(self.excite(self.slope(means)).sigmoid(), scale_factor=self.cell)


class NoiseStream(nn.Sequential):
    """Encodes the randomised level map."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        first, second, third = widths
        super().__init__(
            prelu_layers(channels, first, first),
            nn.AvgPool2d(2),
            prelu_layers(first, second, second, second),
            nn.AvgPool2d(2),
            prelu_layers(second, third, third, third),
            nn.ConvTranspose2d(third, first, 4, stride=4),
        )


class Discriminator(nn.Sequential):
    """Judges patches of a picture, given a condition of the same shape. It gives a logit for every 16 x 16 pixels."""

    def __init__(self, channels: int, width: int) -> None:
        layers: list[nn.Module] = []
        for index, (a, b) in enumerate(pairwise([2 * channels, width, 2 * width, 4 * width, 8 * width])):
            layers += [nn.Conv2d(a, b, 4, 2, 1), nn.InstanceNorm2d(b) if index else nn.Identity(), nn.LeakyReLU(0.2)]
        super().__init__(*layers, nn.ZeroPad2d((1, 0, 1, 0)), nn.Conv2d(8 * width, 1, 4, padding=1))
