"""Deformable convolutions in plain PyTorch. Checkpoints name these classes by this path."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from darkdata.detect.layers import zeroed
from darkdata.detect.sampling import sample

TAPS = 9


def _taps(offsets: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Where a 3×3 kernel reads, as x and y (N, H, W, G, 9), for offsets (N, H, W, 2, G, 9)."""
    _, height, width, _, groups, _ = offsets.shape
    dx, dy = offsets.unbind(3)
    tap = torch.arange(TAPS, device=offsets.device).repeat(groups, 1)
    columns = torch.arange(width, device=offsets.device).view(-1, 1, 1) * stride
    rows = torch.arange(height, device=offsets.device).view(-1, 1, 1, 1) * stride
    return dx + (columns + tap % 3 - 1).float(), dy + (rows + tap // 3 - 1).float()


class DCNv3(nn.Module):
    """InternImage's deformable convolution (3L-YOLO, equation 4).

    Each group of channels is averaged over nine moving points, with softmax weights, between
    two linear projections. It starts near the identity, with 87% of the weight on the centre:
    equal weights would blur the map, and the head has no shortcut around it.
    """

    def __init__(self, channels: int, groups: int = 4) -> None:
        super().__init__()
        self.groups = groups
        self.project_in = nn.Linear(channels, channels)
        self.project_out = nn.Linear(channels, channels)
        self.depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.norm = nn.LayerNorm(channels)
        self.offset = zeroed(nn.Linear(channels, 2 * groups * TAPS))
        self.mask = zeroed(nn.Linear(channels, groups * TAPS))
        for projection in (self.project_in, self.project_out):
            nn.init.eye_(zeroed(projection).weight)
        nn.init.constant_(self.mask.bias[TAPS // 2 :: TAPS], 4)

    def forward(self, x: Tensor) -> Tensor:
        n, channels, height, width = x.shape
        values = self.project_in(x.permute(0, 2, 3, 1)).view(n, height, width, self.groups, -1)
        guide = F.gelu(self.norm(self.depthwise(x).permute(0, 2, 3, 1)))
        xs, ys = _taps(self.offset(guide).view(n, height, width, 2, self.groups, TAPS), stride=1)
        mask = self.mask(guide).view(n, -1, self.groups, TAPS).softmax(-1)
        mixed = sample(values, xs.flatten(1, 2), ys.flatten(1, 2), mask)
        out: Tensor = self.project_out(mixed.reshape(n, height, width, channels))
        return out.permute(0, 3, 1, 2)


class StridedDCNv2(nn.Module):
    """A modulated deformable 3×3 convolution of stride 2, steered by the coarser level."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.steer = zeroed(nn.Conv2d(channels, 3 * TAPS, 3, padding=1))
        self.kernel = nn.Linear(TAPS * channels, channels)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        n, _, height, width = coarse.shape
        steering = self.steer(coarse).permute(0, 2, 3, 1).reshape(n, height, width, 3, 1, TAPS)
        xs, ys = _taps(steering[:, :, :, :2], stride=2)
        mask = steering[:, :, :, 2].sigmoid()
        points = (part.reshape(n, -1, 1, 1) for part in (xs, ys, mask))
        patches = sample(fine.permute(0, 2, 3, 1).unsqueeze(3), *points)
        out: Tensor = self.kernel(patches.reshape(n, height, width, -1))
        return out.permute(0, 3, 1, 2)
