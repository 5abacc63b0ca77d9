"""The network that ungrain ships: a residual U-Net that starts at half resolution, built for CPU speed."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product, zip_longest

import torch
from torch import Tensor, nn
from torch.nn import functional

from ungrain.networks.base import LOG_RANGE, Network, Posterior, conv

GAIN = 10.0  # brings fine detail to the size of the coarse picture, so that both train at one rate
_ROUGH = 0.4 / 255  # the roughness from which a region may hold noise; 8-bit rounding alone gives 0.23 / 255
_TYPICAL_LOG_POWER = -9.0  # a sigma of 3 / 255


def _enlarge(x: Tensor, factor: int) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")


def _splitting_kernel(channels: int) -> Tensor:
    """For a stride of 2: each of a 2x2 cell's pixels less its 5x5 mean, then the cell's mean of those means."""
    kernel = torch.zeros(5 * channels, channels, 6, 6)
    for channel, row, column in product(range(channels), range(2), range(2)):
        detail, coarse = kernel[4 * channel + 2 * row + column, channel], kernel[4 * channels + channel, channel]
        detail[row + 2, column + 2] = GAIN
        detail[row : row + 5, column : column + 5] -= GAIN / 25
        coarse[row : row + 5, column : column + 5] += 2 / 100
    return kernel


def _roughness_kernel(channels: int) -> Tensor:
    """The mixed difference over a square's corners, with unit gain for white noise.

    It is zero on any sum of a row and a column profile, so on a ramp and on the fold where padding mirrors one.
    Each channel has its own square, so that the channels' noise cannot cancel.
    """
    kernel = torch.zeros(1, channels, 6, 6)
    for channel in range(channels):
        kernel[0, channel, channel::3, (-channel) % 3 :: 3] = torch.tensor([[1, -1], [-1, 1]])
    return kernel / kernel.norm()


class Block(nn.Module):
    def __init__(self, width: int, residual: bool = True) -> None:
        super().__init__()
        self.first, self.second, self.residual = conv(width, width), conv(width, width), residual
        with torch.no_grad():
            self.second.weight *= 0.1 if residual else 4  # 4 keeps the signal's size

    def forward(self, x: Tensor) -> Tensor:
        change = self.second(self.first(x).relu_())
        return x + change if self.residual else change


Blocks = Callable[[int, int], nn.Module]  # from a level's number and its count of blocks


class ResidualUNet(nn.Module):
    def __init__(
        self, channels: int, widths: Sequence[int], down: Sequence[int], up: Sequence[int], blocks: Blocks
    ) -> None:
        super().__init__()
        self.stem = conv(5 * channels + 1, widths[0])
        self.encoders = nn.ModuleList(blocks(*level) for level in enumerate(down))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(blocks(*level) for level in enumerate(up))
        self.head = conv(widths[0], 4 * channels)

    def forward(self, x: Tensor) -> list[Tensor]:
        """The last features of each level, finest first."""
        levels = [self.encoders[0](self.stem(x))]
        for down, encoder in zip(self.downs, list(self.encoders)[1:], strict=True):
            levels.append(encoder(down(levels[-1])))
        for level in reversed(range(len(self.ups))):
            levels[level] = self.decoders[level](levels[level] + self.ups[level](levels[level + 1]))
        return levels


class Compact(Network):
    """D-Net sees the picture as a coarse copy plus detail, so that bf16's rounding scales with the detail.

    Its output is gated by how rough the picture is nearby: flat areas and smooth ramps come back exactly.
    S-Net works at quarter resolution on D-Net's features and on the power of the noise that D-Net found.
    """

    d_net: ResidualUNet
    split: Tensor
    centre: Tensor

    def __init__(
        self,
        channels: int = 3,
        widths: Sequence[int] = (32, 64, 96),
        down: Sequence[int] = (1, 1, 3),
        up: Sequence[int] = (2, 2),
        blocks: Blocks | None = None,
    ) -> None:
        def plain(level: int, count: int) -> nn.Module:
            return nn.Sequential(*(Block(widths[level]) for _ in range(count)))

        super().__init__()
        split = torch.cat([_splitting_kernel(channels), _roughness_kernel(channels)])
        self.register_buffer("split", split, persistent=False)
        self.register_buffer("centre", -self.split.sum((1, 2, 3)).round() / 2, persistent=False)  # mid-grey gives 0
        self.d_net = ResidualUNet(channels, widths, down, up, blocks or plain)
        self.s_net = nn.Sequential(
            nn.Conv2d(widths[1] + 2 * channels, 32, 1), nn.ReLU(), Block(32), nn.ReLU(), conv(32, 2 * channels)
        )
        self.channels = channels
        self.alignment = 2 ** max(len(widths), 3)  # the gate has cells of 8
        counts = zip_longest(down, up, fillvalue=0)
        reach = 10 + sum(sum(pair) * 2 ** (level + 2) for level, pair in enumerate(counts))  # the receptive field
        seen = min(max(72, 0.68 * reach), 0.85 * reach)  # measured: further out, tiles differ by under a level
        self.margin = round(seen / self.alignment) * self.alignment
        self.tile_pixels = 52_000_000 // max(widths[0], 32)  # a narrow network's memory goes on the picture itself

    def grey_weights(self) -> dict[str, Tensor]:
        """Weights for the one-channel network that does what this colour one does to a grey picture."""
        weights = self.state_dict()
        stem, reader = weights["d_net.stem.weight"], weights["s_net.0.weight"]
        detail, coarse = stem[:, :12].unflatten(1, (3, 4)).sum(1), stem[:, 12:15].sum(1, keepdim=True)
        weights["d_net.stem.weight"] = torch.cat([detail, coarse, stem[:, 15:]], 1)
        weights["s_net.0.weight"] = torch.cat([reader[:, :-6], reader[:, -6:].unflatten(1, (2, 3)).sum(2)], 1)
        for kind in ("weight", "bias"):
            weights[f"d_net.head.{kind}"] = weights[f"d_net.head.{kind}"].unflatten(0, (3, 4)).mean(0)
            weights[f"s_net.4.{kind}"] = weights[f"s_net.4.{kind}"].unflatten(0, (2, 3)).mean(1)
        return weights

    def forward(self, noisy: Tensor) -> Posterior:
        return self.denoise(noisy)[0]

    def denoise(self, noisy: Tensor) -> tuple[Posterior, Tensor]:
        """The posterior, and D-Net's last features."""
        channels = noisy.shape[1]
        with torch.autocast(noisy.device.type, enabled=False):  # the runtime, too, keeps this one layer in float32
            padded = functional.pad(noisy, [2] * 4, mode="reflect")
            parts = functional.conv2d(padded, self.split, self.centre, stride=2)
        parts, roughness = parts.split([5 * channels, 1], 1)
        detail = parts[:, : 4 * channels]
        roughness = functional.avg_pool2d(roughness.abs(), 4)
        roughness = functional.avg_pool2d(roughness, 3, stride=1, padding=1, count_include_pad=False)
        gate = _enlarge((roughness / _ROUGH - 0.05).clamp(0, 1), 4)

        # The gate also tells the network where the picture ends, since padding is zero.
        levels = self.d_net(torch.cat([parts, gate], 1).contiguous(memory_format=torch.channels_last))
        found = self.d_net.head(levels[0]).float() * gate

        power = functional.avg_pool2d(torch.cat([found.detach(), detail], 1).square(), 2) / GAIN**2
        power = power.unflatten(1, (2 * channels, 4)).mean(2)
        evidence = ((power + 1e-7).log() - _TYPICAL_LOG_POWER) / 2
        logs = 2 * self.s_net(torch.cat([levels[1].detach().float(), evidence], 1)).float() + _TYPICAL_LOG_POWER
        logs = _enlarge(logs.clamp(*LOG_RANGE), 4)
        noise = functional.pixel_shuffle(found / GAIN, 2)
        return Posterior(noise, logs[:, :channels], logs[:, channels:]), levels[0]
