"""The NTGAN generator that ungrain ships. Its image stream is the compact U-Net, so it can start from a denoiser."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ungrain.networks.base import Generator, Posterior, conv
from ungrain.networks.compact import GAIN, Block, Compact
from ungrain.networks.ntgan_parts import ChannelAttention, NoiseStream, SpatialAttention, prelu_layers

_NOISE_WIDTHS = (16, 16, 16)


class TransferenceBlock(nn.ModuleDict):
    """One level's residual blocks, with spatial attention among them and channel attention on what they add.

    Both attention units start as the identity.
    """

    def __init__(self, width: int, count: int, cell: int, spatial: bool, channel: bool, nested: bool) -> None:
        layers: list[tuple[str, nn.Module]] = [(str(index), Block(width, nested)) for index in range(count)]
        if spatial:
            layers.insert((count + 1) // 2, ("spatial", unit := SpatialAttention(width)))
            _zero(unit.mix)
        if channel:
            layers.append(("channel", weigher := ChannelAttention(width, cell, window=5)))
            _zero(weigher.excite)
        super().__init__(dict(layers))
        self.nested = nested

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for name, layer in self.items():
            if name != "channel":
                y = layer(y)
            elif self.nested:
                y = x + (y - x) * (2 * layer(y))
            else:
                y = y * (2 * layer(y))
        return y


class CompactGenerator(Compact, Generator):
    """What the level map adds is an odd function of it: nothing at level zero, and on average no shift or blur."""

    def __init__(
        self,
        channels: int = 3,
        widths: Sequence[int] = (32, 64, 96),
        down: Sequence[int] = (1, 1, 3),
        up: Sequence[int] = (2, 2),
        spatial_attention: bool = True,
        channel_attention: bool = True,
        residual_on_residual: bool = True,
    ) -> None:
        def blocks(level: int, count: int) -> nn.Module:
            attends = count > 1  # a lone block is left plain
            return TransferenceBlock(
                widths[level],
                count,
                cell=2 ** (len(widths) - 1 - level),
                spatial=spatial_attention and attends,
                channel=channel_attention and attends,
                nested=residual_on_residual,
            )

        super().__init__(channels, widths, down, up, blocks)
        self.noise_stream = NoiseStream(4 * channels, _NOISE_WIDTHS)
        last = conv(32, 4 * channels)
        self.fusion = nn.Sequential(*prelu_layers(widths[0] + _NOISE_WIDTHS[0] + 4 * channels, 32), last)
        _zero(last)
        self.margin += 2 * self.alignment * channel_attention
        self.tile_pixels //= 2

    def forward(self, noisy: Tensor, field: Tensor | None = None) -> Posterior:
        posterior, features = self.denoise(noisy)
        if field is None:
            return posterior

        def change(folded: Tensor) -> Tensor:
            return self.fusion(
                torch.cat([features[: len(folded)].detach(), self.noise_stream(folded), folded], 1)
            ).float()

        folded = (GAIN * functional.pixel_unshuffle(field, 2)).contiguous(memory_format=torch.channels_last)
        odd = functional.pixel_shuffle(change(folded) - change(-folded), 2) / (2 * GAIN)
        return posterior._replace(grain=self.linked * field + odd)


def _zero(layer: nn.Module) -> None:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
