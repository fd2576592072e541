import pytest
import torch
from torchvision.ops import box_iou
from ultralytics.utils.loss import BboxLoss

from darkdata.detect.loss import MPDIoULoss, mpdiou


def boxes(count, side):
    corner = torch.rand(count, 2, dtype=torch.float64) * side
    return torch.cat((corner, corner + 1 + torch.rand(count, 2) * side), 1)


def equation_7(a, b, w, h):
    d1 = (a[:, 0] - b[:, 0]) ** 2 + (a[:, 1] - b[:, 1]) ** 2
    d2 = (a[:, 2] - b[:, 2]) ** 2 + (a[:, 3] - b[:, 3]) ** 2
    return box_iou(a, b).diagonal() - d1 / (w**2 + h**2) - d2 / (w**2 + h**2)


def test_a_case_worked_by_hand():
    a, b = torch.tensor([[0.0, 0, 20, 20], [10, 10, 30, 30]])
    assert mpdiou(a, b, torch.tensor([60.0, 80])).item() == pytest.approx(100 / 700 - 400 / 100**2)


def test_values_and_gradients_follow_equation_7():
    a, b = boxes(200, 300).requires_grad_(), boxes(200, 300)
    ours, theirs = mpdiou(a, b, torch.tensor([640.0, 480])), equation_7(a, b, 640, 480)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), a) for x in (ours, theirs)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_grid_units_become_pixels_and_fp16_does_not_overflow(dtype):
    stride = torch.tensor([[8.0], [16], [32], [32]], dtype=dtype)
    predicted, target = boxes(4, 9).to(dtype), boxes(4, 9).float()
    scores, chosen = torch.rand(1, 4, 3), torch.tensor([[True, True, False, True]])
    arguments = (
        *(torch.randn(1, 4, 64), predicted[None], target[:, :2] + 0.5, target[None]),
        *(scores, scores.sum(), chosen, torch.tensor([640, 640], dtype=dtype), stride),
    )
    box, distribution = MPDIoULoss(16)(*arguments)

    each = 1 - equation_7(predicted.double() * stride, target.double() * stride, 640, 640)
    expected = (each * scores[0].sum(1))[chosen[0]].sum() / scores.sum()
    assert box.item() == pytest.approx(expected.item(), rel=1e-5)
    assert distribution == BboxLoss(16)(*arguments)[1]
