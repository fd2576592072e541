"""Each layer against its textbook form: outputs, and gradients of inputs and weights."""

import math

import pytest
import torch
from hypothesis import given, strategies as st
from torch.nn import functional as F

from darkdata.detect import sampling
from darkdata.detect.deform import DCNv3, StridedDCNv2
from darkdata.detect.head import DyHeadBlock, DyReLU
from darkdata.detect.layers import CBAM, ECA, SAConv
from tests.detect import textbook
from tests.detect.drawn import shaken


def features(*size):
    return torch.randn(2, 32, *size, dtype=torch.float64, requires_grad=True)


def assert_same_function(layer, oracle, inputs, *args):
    leaves = [*inputs, *layer.parameters()]
    ours, theirs = layer(*args), oracle(layer, *args)
    torch.testing.assert_close(ours, theirs)
    probe = [torch.randn_like(output) for output in (ours if isinstance(ours, list) else [ours])]
    gradients = torch.autograd.grad(ours, leaves, probe)
    torch.testing.assert_close(gradients, torch.autograd.grad(theirs, leaves, probe))
    assert all(gradient.any() for gradient in gradients)


@pytest.fixture(params=["cpu", "gpu-and-export"])
def _either_sampler(request, monkeypatch):
    if request.param != "cpu":
        monkeypatch.setattr(sampling, "sample_rows", sampling.sample_planes)


@pytest.mark.parametrize("size", [(9, 7), (2, 1)])
@pytest.mark.parametrize(
    ("kind", "oracle"),
    [
        (SAConv, textbook.saconv),
        (ECA, textbook.eca),
        (CBAM, textbook.cbam),
        (DyReLU, textbook.dyrelu),
    ],
)
def test_layer_follows_its_equation(kind, oracle, size):
    x = features(*size)
    assert_same_function(shaken(kind(32)).double(), oracle, [x], x + 1)


@pytest.mark.usefixtures("_either_sampler")
@pytest.mark.parametrize("reach", [0.1, 1.0])
def test_dcnv3_equals_one_grid_sample(reach):
    x = features(6, 9)
    assert_same_function(shaken(DCNv3(32), reach).double(), textbook.dcnv3, [x], x)


@pytest.mark.usefixtures("_either_sampler")
def test_dcnv2_equals_torchvision():
    levels = features(8, 12), features(4, 6)
    assert_same_function(shaken(StridedDCNv2(32)).double(), textbook.dcnv2, levels, *levels)


def test_dyhead_block_follows_equations_3_to_6():
    levels = [features(8, 12), features(4, 6), features(2, 3)]
    assert_same_function(shaken(DyHeadBlock(32)).double(), textbook.dyhead, levels, levels)


@given(st.integers(0, 2**32), st.tuples(*[st.integers(1, 4)] * 7), st.sampled_from([0.5, 3, 1e9]))
def test_samplers_agree_on_any_shape_and_reach(seed, sizes, reach):
    torch.manual_seed(seed)
    n, height, width, groups, channels, queries, points = sizes
    values = torch.randn(n, height, width, groups, channels).double()
    x, y, weight = torch.randn(3, n, queries, groups, points).double()
    arguments = values, x * reach, y * reach, weight
    torch.testing.assert_close(sampling.sample_rows(*arguments), sampling.sample_planes(*arguments))


def test_nan_offsets_give_nan_and_no_crash():
    nan = torch.full((1, 1, 1, 1), math.nan)
    assert sampling.sample(torch.ones(1, 2, 2, 1, 1), nan, nan, torch.ones_like(nan)).isnan().all()


def test_half_precision_features_are_sampled_in_fp32():
    values = torch.zeros(1, 1, 600, 1, 1, dtype=torch.float16)
    values[0, 0, 599] = 1
    x = torch.tensor([[[[598.2]]]])  # fp16 would round it to 598
    assert sampling.sample(values, x, 0 * x, x / x).item() == pytest.approx(0.2, abs=1e-3)


def test_saconv_starts_as_the_convolution_it_replaces():
    layer, x = SAConv(32).double(), features(5, 5)
    torch.testing.assert_close(layer(x), F.silu(layer.bn(layer.conv(x))))


def test_dcnv3_starts_sharp():
    x = torch.zeros(1, 32, 5, 5)
    x[..., 2, 2] = values = torch.randn(32)
    centre = math.exp(4) / (math.exp(4) + 8)
    torch.testing.assert_close(DCNv3(32)(x)[0, :, 2, 2], centre * values)


def test_a_dyhead_block_starts_by_passing_each_level_on():
    levels = [features(32, 48), features(16, 24), features(8, 12)]
    for level, out in zip(levels, DyHeadBlock(32).double()(levels), strict=True):
        assert torch.cosine_similarity(out.flatten(), level.relu().flatten(), 0) > 0.9


def test_cbam_starts_as_the_identity():
    x = features(5, 5)
    assert torch.equal(CBAM(32).double()(x), x)


@pytest.mark.parametrize(("channels", "size"), [(64, 3), (128, 5), (224, 5), (512, 5), (2048, 7)])
def test_eca_kernel_follows_equation_2(channels, size):
    assert ECA(channels).conv.kernel_size == (size,)
