"""The networks of the VDN paper's section 3.5, with the details of its authors' code."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ungrain.networks.base import LOG_RANGE, Network, Posterior, conv


def _layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (conv(*pair), nn.LeakyReLU(0.2))))


class UNet(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        rising = list(pairwise(reversed(widths)))
        self.encoders = nn.ModuleList(_layers(a, b, b) for a, b in pairwise([channels, *widths]))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in rising)
        self.decoders = nn.ModuleList(_layers(2 * b, b, b) for _, b in rising)
        self.head = conv(widths[0], 2 * channels)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the features that it was read from."""
        skips: list[Tensor] = []
        for encoder in self.encoders:
            skips.append(encoder(functional.avg_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(torch.cat([up(x), skips.pop()], 1))
        return self.head(x), x


class SNet(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.sigma = nn.Sequential(*_layers(channels, *[width] * 4), conv(width, 2 * channels))
        # Not in the paper: reads the result's error off D-Net's last features, and passes no gradient to them.
        self.error = nn.Sequential(*_layers(width, 16), conv(16, channels))

    def forward(self, noisy: Tensor, features: Tensor, noise: Tensor) -> Posterior:
        log_alpha, log_beta = self.sigma(noisy).float().clamp(*LOG_RANGE).chunk(2, 1)
        log_error = self.error(features.detach()).float()
        return Posterior(noise, log_beta - functional.softplus(log_alpha), log_error, log_alpha=log_alpha)


class Paper(Network):
    s_net: SNet

    def __init__(self, channels: int = 3, widths: Sequence[int] = (64, 128, 256, 512)) -> None:
        super().__init__()
        self.d_net = UNet(channels, widths)
        self.s_net = SNet(channels, widths[0])
        self.channels = channels
        self.alignment = 2 ** (len(widths) - 1)
        self.margin = 7 * self.alignment  # the whole receptive field
        self.tile_pixels = 10_000_000 // widths[0]
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, noisy: Tensor) -> Posterior:
        output, features = self.d_net(noisy)
        noise, log_m2 = output.float().chunk(2, 1)
        return self.s_net(noisy, features, noise)._replace(log_m2=log_m2.clamp(*LOG_RANGE))
