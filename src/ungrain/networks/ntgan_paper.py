"""NTGAN's generator at the size of its paper."""

import torch
from torch import Tensor, nn

from ungrain.networks.base import Generator, Posterior, conv
from ungrain.networks.ntgan_parts import ChannelAttention, NoiseStream, SpatialAttention, prelu_layers
from ungrain.networks.paper import SNet

_MEAN = 0.43


class ResidualBlock(nn.Module):
    def __init__(self, width: int, nested: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(*prelu_layers(width, width), conv(width, width))
        self.slope, self.nested = nn.PReLU(width), nested

    def forward(self, x: Tensor) -> Tensor:
        return self.slope(x + self.body(x) if self.nested else self.body(x))


class TransferenceBlock(nn.Module):
    def __init__(self, width: int, spatial: bool, channel: bool, nested: bool) -> None:
        super().__init__()
        blocks: list[nn.Module] = [ResidualBlock(width, nested) for _ in range(4)]
        self.body = nn.Sequential(*blocks[:2], *([SpatialAttention(width)] if spatial else []), *blocks[2:])
        self.attention = ChannelAttention(width, cell=8, window=15) if channel else None  # covers a 64-pixel patch
        self.nested = nested

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        if self.attention:
            y = y * self.attention(y)
        return x + y if self.nested else y


class PaperGenerator(Generator):
    """The paper has no S-Net. VDN's is added so that the model file has its maps; no gradient leaves it."""

    d_net: nn.ModuleDict
    s_net: SNet

    def __init__(
        self,
        channels: int = 3,
        widths: tuple[int, int, int] = (64, 128, 256),
        spatial_attention: bool = True,
        channel_attention: bool = True,
        residual_on_residual: bool = True,
    ) -> None:
        super().__init__()
        width, self.nested = widths[0], residual_on_residual
        blocks = (TransferenceBlock(width, spatial_attention, channel_attention, self.nested) for _ in range(4))
        self.d_net = nn.ModuleDict(
            {
                "stem": prelu_layers(channels, width),
                "image": nn.Sequential(*blocks),
                "noise": NoiseStream(channels, widths),
                "fusion": nn.Sequential(*prelu_layers(2 * width, width, width, width), conv(width, channels)),
            }
        )
        self.s_net = SNet(channels, width)
        self.channels = channels
        self.alignment, self.margin, self.tile_pixels = 8, 96, 10_000_000 // width

    def forward(self, noisy: Tensor, field: Tensor | None = None) -> Posterior:
        first = self.d_net["stem"](noisy - _MEAN)
        features = first + self.d_net["image"](first) if self.nested else self.d_net["image"](first)

        def change(field: Tensor) -> Tensor:
            return self.d_net["fusion"](torch.cat([features[: len(field)], self.d_net["noise"](field)], 1)).float()

        at_zero = change(torch.zeros_like(noisy))  # Eq. 6
        grain = None if field is None else self.linked * field + change(field) - at_zero[: len(field)]
        return self.s_net(noisy, features, -at_zero)._replace(grain=grain)
