"""Weighted bilinear sampling, the one operation behind both deformable convolutions."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def sample(values: Tensor, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """Sum `weight * values(x, y)` over the K points of each query, group by group.

    `values` is (N, H, W, G, C) and zero outside its borders. `x`, `y` and `weight` are
    (N, Q, G, K), with pixel centres at whole numbers. The result is (N, Q, G, C).
    Sampling is in the coordinates' precision, which callers keep at fp32 or better.
    """
    tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    method = sample_rows if values.device.type == "cpu" and not tracing else sample_planes
    return method(values.to(x.dtype), x, y, weight.to(x.dtype)).to(values.dtype)


def sample_rows(values: Tensor, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """`sample` as one `embedding_bag`, which adds up whole rows of channels at a time.

    A border of zeros, one pixel before and two after, spares every corner a bounds check.
    """
    n, height, width, groups, channels = values.shape
    table = F.pad(values, (0, 0, 0, 0, 1, 2, 1, 2)).reshape(-1, channels)
    image_step, y_step = (height + 3) * (width + 3) * groups, (width + 3) * groups

    x, y = x.clamp(-1, width), y.clamp(-1, height)
    left, top = x.detach().floor(), y.detach().floor()
    lower = weight * (y - top)
    upper, across = weight - lower, x - left
    upper_right, lower_right = upper * across, lower * across
    weights = torch.stack((upper - upper_right, upper_right, lower - lower_right, lower_right), -2)

    # A diverged run's NaN offsets must reach the loss as NaN, and not crash as an index.
    row = top.nan_to_num().int().mul_(y_step)
    row.add_(left.nan_to_num().int(), alpha=groups)
    origin = torch.arange(n).view(n, 1, 1, 1) * image_step + torch.arange(groups).view(groups, 1)
    row += (origin + y_step + groups).int()
    rows = torch.stack((row, row + groups, row + y_step, row + (y_step + groups)), -2)

    rows, weights = rows.view(-1, 4 * x.shape[-1]), weights.view(-1, 4 * x.shape[-1])
    sums = F.embedding_bag(rows, table.detach(), per_sample_weights=weights, mode="sum")
    if table.requires_grad:
        sums = _TableGradient.apply(sums, table, rows, weights)
    return sums.view(n, -1, groups, channels)


class _TableGradient(torch.autograd.Function):
    """Passes `sums` through, and gives `table` its gradient by a transposed `embedding_bag`.

    torch's own backward pass adds one row at a time, and is several times slower.
    """

    @staticmethod
    def forward(ctx: Any, sums: Tensor, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weights)
        ctx.length = len(table)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        rows, weights = ctx.saved_tensors
        gradient, order = gradient.contiguous(), rows.flatten().argsort(stable=True)
        uses = rows.flatten().bincount(minlength=ctx.length)
        of_table = F.embedding_bag(
            order // rows.shape[1],
            gradient,
            uses.cumsum(0) - uses,
            per_sample_weights=weights.flatten().index_select(0, order),
            mode="sum",
        )
        return gradient, of_table, None, None


def sample_planes(values: Tensor, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """`sample` as one `grid_sample` per point, for GPUs and for exported graphs."""
    _, height, width, groups, _ = values.shape
    planes = values.permute(0, 3, 4, 1, 2).flatten(0, 1)
    grid = torch.stack(((2 * x + 1) / width - 1, (2 * y + 1) / height - 1), -1)
    grids = grid.permute(3, 0, 2, 1, 4).flatten(1, 2).unsqueeze(2)
    weights = weight.permute(3, 0, 2, 1).flatten(1, 2)[:, :, None, None]
    terms = (
        F.grid_sample(planes, points, align_corners=False) * share
        for points, share in zip(grids.unbind(), weights.unbind(), strict=True)
    )
    total = sum(terms, start=next(terms))
    return total.reshape(-1, groups, *total.shape[1::2]).permute(0, 3, 1, 2)
