"""SAConv and the attention layers. Checkpoints name these classes by this path."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Layer = TypeVar("Layer", bound=nn.Module)


def zeroed(layer: Layer) -> Layer:
    """Return `layer` with all its parameters at zero."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def pooled(x: Tensor) -> Tensor:
    """The global average of (N, C, H, W), as (N, C)."""
    return x.mean((2, 3))


def per_channel(x: Tensor) -> Tensor:
    """(N, C) as (N, C, 1, 1)."""
    return x[:, :, None, None]


class SAConv(nn.Module):
    """Switchable atrous convolution (3L-YOLO, equation 1), then BatchNorm and SiLU.

    `y = S(x) conv(x, w, 1) + (1 - S(x)) conv(x, w + Δw, 3)`, between two global contexts.
    It starts as the plain convolution it replaces, whose parameter names it keeps.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.delta = nn.Parameter(torch.zeros_like(self.conv.weight))
        self.switch = zeroed(nn.Conv2d(channels, 1, 1))
        self.pre_context = zeroed(nn.Linear(channels, channels))
        self.post_context = zeroed(nn.Linear(channels, channels))
        self.bn = nn.BatchNorm2d(channels)
        nn.init.ones_(self.switch.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        x = x + per_channel(self.pre_context(pooled(x)))
        # The 5×5 average and the 1×1 convolution commute, so only one channel is averaged.
        switch = F.avg_pool2d(self.switch(x).flatten(0, 1)[None], 5, 1, 2, count_include_pad=False)
        wide = F.conv2d(x, self.conv.weight + self.delta, padding=3, dilation=3)
        y = torch.lerp(wide, self.conv(x), switch.transpose(0, 1))
        return F.silu(self.bn(y + per_channel(self.post_context(pooled(y)))))


class ECA(nn.Module):
    """Efficient channel attention, with the kernel size of 3L-YOLO's equation 2."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * per_channel(self.conv(pooled(x)[:, None])[:, 0].sigmoid())


class CBAM(nn.Module):
    """Channel attention, then spatial attention (the CBAM paper's equations 2 and 3).

    Both gates are `2σ(·)` with their last weights at zero, so the layer starts as the identity.
    Plain gates would quarter the signal at each stage, and short runs would barely learn.
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // reduction, bias=False)
        self.excite = zeroed(nn.Linear(channels // reduction, channels, bias=False))
        self.spatial = zeroed(nn.Conv2d(2, 1, 1, bias=False))
        with torch.no_grad():  # channel means start equal and positive: keep every ReLU alive
            self.squeeze.weight *= self.squeeze.weight.sum(1, keepdim=True).sign()

    def forward(self, x: Tensor) -> Tensor:
        x = x * per_channel(2 * self.excite(self.squeeze(pooled(x)).relu()).sigmoid())
        summary = torch.cat((x.mean(1, keepdim=True), x.amax(1, keepdim=True)), 1)
        return x * (2 * torch.sigmoid(self.spatial(summary)))
