"""The MPDIoU box loss."""

import torch
from torch import Tensor
from ultralytics.utils.loss import BboxLoss


def mpdiou(predicted: Tensor, target: Tensor, image_size: Tensor) -> Tensor:
    """`IoU - (d₁² + d₂²) / (w² + h²)` for (..., 4) `xyxy` boxes (3L-YOLO, equations 7 and 8).

    d₁ and d₂ are the distances between the top-left and between the bottom-right corners.
    `image_size` holds w and h, in the boxes' unit.
    """
    low = torch.maximum(predicted[..., :2], target[..., :2])
    high = torch.minimum(predicted[..., 2:], target[..., 2:])
    overlap = _area((high - low).clamp(min=0))
    areas = sum(_area(boxes[..., 2:] - boxes[..., :2]) for boxes in (predicted, target))
    corners = (predicted - target).square().sum(-1)
    return overlap / (areas - overlap + 1e-7) - corners / image_size.square().sum()


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


class MPDIoULoss(BboxLoss):
    """ultralytics' box loss with MPDIoU in place of CIoU; the distribution term is unchanged."""

    def forward(
        self,
        pred_dist: Tensor,
        pred_bboxes: Tensor,
        anchor_points: Tensor,
        target_bboxes: Tensor,
        target_scores: Tensor,
        target_scores_sum: Tensor,
        fg_mask: Tensor,
        imgsz: Tensor,
        stride: Tensor,
    ) -> tuple[Tensor, Tensor]:
        _, distribution = super().forward(
            *(pred_dist, pred_bboxes, anchor_points, target_bboxes),
            *(target_scores, target_scores_sum, fg_mask, imgsz, stride),
        )
        image, anchor = fg_mask.nonzero(as_tuple=True)
        # Boxes come in grid cells. Pixels need fp32, since 640² + 640² overflows fp16.
        pixels = stride[anchor].float()
        similarity = mpdiou(
            pred_bboxes[image, anchor] * pixels,
            target_bboxes[image, anchor] * pixels,
            imgsz.float(),
        )
        weight = target_scores[image, anchor].sum(-1)
        return ((1 - similarity) * weight).sum() / target_scores_sum, distribution
