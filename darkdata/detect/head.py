"""3L-YOLO's dynamic head. Checkpoints name these classes by this path."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from ultralytics.nn.modules import Detect

from darkdata.detect.deform import DCNv3, StridedDCNv2
from darkdata.detect.layers import per_channel, pooled, zeroed

_LARGE = 40 * 40  # places in the finest level, as at 320 px


class DyReLU(nn.Module):
    """Channel attention (equation 6): `max(α₁x + β₁, α₂x + β₂)`, centred on a ReLU."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // reduction)
        self.excite = zeroed(nn.Linear(channels // reduction, 4 * channels))

    def forward(self, x: Tensor) -> Tensor:
        theta = F.hardsigmoid(self.excite(self.squeeze(pooled(x)).relu())) - 0.5
        a1, b1, a2, b2 = per_channel(theta).chunk(4, 1)
        return torch.maximum(torch.addcmul(b1, x, 2 * a1 + 1), torch.addcmul(b2, x, 2 * a2))


class DyHeadBlock(nn.Module):
    """Spatial, scale and channel attention over a pyramid, finest level first (equation 3)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.same, self.same_norm = DCNv3(channels), nn.GroupNorm(16, channels)
        self.coarser, self.coarser_norm = DCNv3(channels), nn.GroupNorm(16, channels)
        self.finer, self.finer_norm = StridedDCNv2(channels), nn.GroupNorm(16, channels)
        self.scale = nn.Linear(channels, 1)
        self.activation = DyReLU(channels)
        for norm in (self.coarser_norm, self.finer_norm):  # a level starts as mostly itself
            nn.init.constant_(norm.weight, 0.1)
        nn.init.normal_(self.scale.weight, std=0.01)
        nn.init.constant_(self.scale.bias, 0.5)  # the gate has a gradient only between 0 and 1

    def gate(self, x: Tensor) -> Tensor:
        """Scale attention (equation 5), as one weight per image."""
        return per_channel(((self.scale(pooled(x)).relu() + 1) / 2).clamp(max=1))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        """In 16 bits or on a GPU, large levels are recomputed for the backward pass, not kept."""
        first, level = levels[0], self._level
        scarce = first.device.type != "cpu" or torch.is_autocast_enabled("cpu")
        if self.training and scarce and first[0, 0].numel() >= _LARGE:
            level = partial(checkpoint, level, use_reentrant=False)
        return [level(levels, index) for index in range(len(levels))]

    def _level(self, levels: list[Tensor], index: int) -> Tensor:
        has_finer, has_coarser = index > 0, index + 1 < len(levels)
        count = 1 + has_finer + has_coarser
        same = self.same_norm(self.same(levels[index]))
        mean = same * (self.gate(same) / count)
        if has_finer:
            finer = self.finer_norm(self.finer(levels[index - 1], levels[index]))
            mean = torch.addcmul(mean, finer, self.gate(finer) / count)
        if has_coarser:  # normalised and gated before it is enlarged: the same, at a quarter
            coarser = self.coarser_norm(self.coarser(levels[index + 1]))
            mean = mean + F.interpolate(coarser * (self.gate(coarser) / count), scale_factor=2)
        out: Tensor = self.activation(mean)
        return out


class DynamicDetect(Detect):
    """Three DyHead blocks, then YOLOv8's decoupled head."""

    legacy = True  # YOLOv8's class branch, whichever model ultralytics built last

    def __init__(self, classes: int, channels: int, stride: Tensor) -> None:
        super().__init__(classes, ch=[channels] * len(stride))
        self.blocks = nn.Sequential(*(DyHeadBlock(channels) for _ in range(3)))
        self.stride = stride
        self.bias_init()  # type: ignore[no-untyped-call]

    def forward(self, x: list[Tensor]) -> Any:
        return super().forward(self.blocks(x))
