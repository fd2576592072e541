import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel

from darkdata.detect.layers import CBAM, ECA, SAConv
from darkdata.detect.loss import MPDIoULoss
from darkdata.detect.network import Network, for_inference
from darkdata.detect.transfer import transfer
from tests.detect.drawn import CLASSES, shaken
from tests.detect.textbook import on_textbook_operators

UNUSED, SAC_BIAS = 1_030_980, 336
"""What the paper's counts hold besides: a head that never runs, and biases before BatchNorm."""


def test_sizes_reproduce_the_ablation_table(cli):
    listed = cli("models", "--json").json["models"]
    assert {m["name"]: (m["params"], round(m["gflops"], 1)) for m in listed} == {
        "yolov8n": (3_007_988, 8.1),
        "yolov8n-sac": (3_305_354 - SAC_BIAS, 8.8),
        "yolov8n-neck": (3_244_776, 8.5),
        "yolov8n-dyhead": (5_192_372 - UNUSED, 18.1),
        "yolov8n-sac-neck": (3_969_858 - SAC_BIAS - 256, 14.9),
        "3l-yolo": (4_862_126, 20.0),
        "yolov8n-cbam": (3_007_988 + 10_888, 8.1),
        "yolov5n": (2_505_284, 7.1),
        "yolov5s": (9_116_180, 23.8),
        "yolov7-tiny": (8_110_004, 21.1),
    }


def test_the_table_shows_the_papers_figure_beside_ours(cli):
    assert cli("models", "yolov8n-sac").stdout.split()[-5:] == [
        *("3,305,018", "8.8", "3.31", "M", "7.4")
    ]
    assert "no model called" in cli("models", "../x", status=2).stderr


def test_layers_stand_where_the_papers_put_them():
    def places(network, kind):
        return [m.i for m in network.model if any(isinstance(x, kind) for x in m.modules())]

    full = Network("3l-yolo", CLASSES)
    assert places(full, SAConv) == [2, 4, 6, 8, 12, 16, 20, 24]
    assert {i: full.model[i].f for i in places(full, ECA)} == {
        11: [-1, 6],
        15: [13, 4, 14],
        19: [17, 12, 18],
        23: [21, 9, 22],
    }
    assert places(Network("yolov8n-cbam", CLASSES), CBAM) == [2, 4, 6, 8]


def loss_of(network):
    network.args = get_cfg()
    labels = {
        "cls": torch.tensor([[0.0], [1], [0]]),
        "bboxes": torch.tensor([[0.5, 0.5, 0.9, 0.9], [0.4, 0.4, 0.5, 0.5], [0.6, 0.6, 0.2, 0.2]]),
        "batch_idx": torch.tensor([0.0, 1, 1]),
    }
    return network({"img": torch.rand(2, 3, 96, 96), **labels})[0].sum()


@pytest.mark.parametrize("name", ["3l-yolo", "yolov8n-cbam"])
def test_no_weight_is_dead(name):
    network = shaken(Network(name, CLASSES), 0.01)
    outputs = network(torch.rand(2, 3, 64, 64))
    (outputs["boxes"].square().sum() + outputs["scores"].square().sum()).backward()
    dead = [k for k, p in network.named_parameters() if p.requires_grad and not p.grad.any()]
    assert dead == []


def test_a_step_under_autocast_is_finite():
    network = Network("3l-yolo", CLASSES)
    with torch.autocast("cpu", torch.bfloat16):
        loss = loss_of(network)
    loss.backward()
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


def test_the_fused_network_equals_the_textbook_one():
    network, image = shaken(Network("3l-yolo", CLASSES), 0.03).eval(), torch.rand(1, 3, 64, 96)
    with torch.no_grad():
        expected = on_textbook_operators(network)(image)
        torch.testing.assert_close(for_inference(network)(image), expected, atol=1e-3, rtol=1e-4)


def test_the_loss_is_chosen_apart_from_the_model():
    def criterion(name, **options):
        network = Network(name, CLASSES, **options)
        assert loss_of(network).isfinite()
        return network.criterion

    assert isinstance(criterion("3l-yolo").bbox_loss, MPDIoULoss)
    assert not isinstance(criterion("3l-yolo", loss="ciou").bbox_loss, MPDIoULoss)
    assert isinstance(criterion("yolo26n", loss="mpdiou").one2one.bbox_loss, MPDIoULoss)


@pytest.fixture(scope="module")
def stock():
    network = shaken(DetectionModel("yolov8n.yaml", nc=2, verbose=False)).eval()
    network.names = dict(enumerate(CLASSES))
    return network


@pytest.mark.parametrize("name", ["yolov8n", "yolov8n-sac", "yolov8n-cbam"])
def test_transferred_weights_give_the_stock_outputs(stock, name):
    network, image = Network(name, CLASSES).eval(), torch.rand(1, 3, 64, 64)
    share = transfer(stock, network)
    torch.testing.assert_close(network(image), stock(image))
    sizes = [sum(p.numel() for p in n.parameters()) for n in (stock, network)]
    assert share == sizes[0] / sizes[1]


def test_transfer_follows_the_shifted_layers_and_the_class_names(stock):
    network = Network("yolov8n-neck", ["Disc $^$", "new", "square"])
    transfer(stock, network)
    for old, new in {12: 12, 15: 16, 18: 20, 21: 24}.items():
        assert torch.equal(network.model[new].cv2.conv.weight, stock.model[old].cv2.conv.weight)
    for old, new in {16: 17, 19: 21}.items():
        assert torch.equal(network.model[new].conv.weight, stock.model[old].conv.weight)
    assert torch.equal(network.model[25].cv3[0][2].weight[[2, 0]], stock.model[22].cv3[0][2].weight)
