"""The papers' operators as textbooks write them: the tests' oracles and the benchmark's baseline.

Each function takes one of our layers for its weights, and shares no code with it.
"""

import copy
from types import MethodType

import torch
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

from darkdata.detect.deform import DCNv3, StridedDCNv2
from darkdata.detect.layers import SAConv


def conv1x1(linear, x):
    return F.conv2d(x, linear.weight[:, :, None, None], linear.bias)


def gap(x):
    return F.adaptive_avg_pool2d(x, 1)


def saconv(m, x):
    x = x + conv1x1(m.pre_context, gap(x))
    s = m.switch(F.avg_pool2d(x, 5, 1, 2, count_include_pad=False))
    near = F.conv2d(x, m.conv.weight, padding=1)
    far = F.conv2d(x, m.conv.weight + m.delta, padding=3, dilation=3)
    y = s * near + (1 - s) * far
    return F.silu(m.bn(y + conv1x1(m.post_context, gap(y))))


def dcnv3(m, x):
    """All nine points in a single `grid_sample`."""
    n, c, h, w = x.shape
    g = m.groups
    values = m.project_in(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).reshape(n * g, c // g, h, w)
    guide = F.gelu(m.norm(m.depthwise(x).permute(0, 2, 3, 1)))
    offset = m.offset(guide).view(n, h * w, 2, g, 9).permute(0, 3, 1, 4, 2)
    mask = m.mask(guide).view(n, h * w, g, 9).softmax(-1).transpose(1, 2)
    centres = torch.cartesian_prod(torch.arange(h), torch.arange(w)).flip(1)
    kernel = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2)).flip(1)
    points = offset + (centres[:, None] + kernel).to(x)
    grid = (2 * points + 1) / x.new_tensor([w, h]) - 1
    sampled = F.grid_sample(values, grid.reshape(n * g, h * w, 9, 2), align_corners=False)
    mixed = (sampled * mask.reshape(n * g, 1, h * w, 9)).sum(-1).reshape(n, c, h, w)
    return m.project_out(mixed.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def dcnv2(m, fine, coarse):
    dx, dy, mask = m.steer(coarse).chunk(3, 1)
    offset = torch.stack((dy, dx), 2).flatten(1, 2)
    weight = m.kernel.weight.view(len(m.kernel.weight), 3, 3, -1).permute(0, 3, 1, 2)
    return deform_conv2d(fine, offset, weight, m.kernel.bias, 2, 1, mask=mask.sigmoid())


def dyrelu(m, x):
    theta = (conv1x1(m.excite, conv1x1(m.squeeze, gap(x)).relu()) / 6 + 0.5).clamp(0, 1) - 0.5
    a1, b1, a2, b2 = theta.chunk(4, 1)
    return torch.max((1 + 2 * a1) * x + b1, 2 * a2 * x + b2)


def dyhead(m, levels):
    outputs = []
    for i, level in enumerate(levels):
        branches = [m.same_norm(dcnv3(m.same, level))]
        if i > 0:
            branches.append(m.finer_norm(dcnv2(m.finer, levels[i - 1], level)))
        if i < len(levels) - 1:
            enlarged = F.interpolate(dcnv3(m.coarser, levels[i + 1]), level.shape[2:])
            branches.append(m.coarser_norm(enlarged))
        gated = [((conv1x1(m.scale, gap(b)).relu() + 1) / 2).clamp(0, 1) * b for b in branches]
        outputs.append(dyrelu(m.activation, sum(gated) / len(gated)))
    return outputs


def eca(m, x):
    k = m.conv.weight.flatten()
    neighbours = F.pad(gap(x).flatten(1), (len(k) // 2,) * 2).unfold(1, len(k), 1)
    return x * torch.sigmoid(neighbours @ k)[:, :, None, None]


def cbam(m, x):
    """Equations 2 and 3, with both gates doubled."""
    x = 2 * x * torch.sigmoid(conv1x1(m.excite, conv1x1(m.squeeze, gap(x)).relu()))
    summary = torch.stack((x.mean(1), x.max(1).values), 1)
    return 2 * x * torch.sigmoid(F.conv2d(summary, m.spatial.weight))


def on_textbook_operators(network):
    """A copy of `network` that differs only in how SAConv, DCNv3 and DCNv2 are computed."""
    network = copy.deepcopy(network)
    forwards = {SAConv: saconv, DCNv3: dcnv3, StridedDCNv2: dcnv2}
    for module in network.modules():
        if type(module) in forwards:
            module.forward = MethodType(forwards[type(module)], module)
    return network
