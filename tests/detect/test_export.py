import numpy as np
import onnxruntime
import pytest
import torch
from ultralytics import YOLO

from darkdata.detect import Detector, export
from darkdata.detect.network import Network
from tests.detect.drawn import CLASSES, draw, save_weights, shaken


def lively(name):
    """A random network whose BatchNorms pass a signal, as a trained one's do."""
    network = shaken(Network(name, CLASSES), 0.03)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network(torch.rand(4, 3, 96, 96))
    return network.eval()


def assert_equals_model(file, network, batch):
    images = torch.rand(batch, 3, 96, 96)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    [output] = onnxruntime.InferenceSession(str(file), options).run(
        None, {"images": images.numpy()}
    )
    expected = network(images)[0].detach().numpy()
    np.testing.assert_allclose(output[:, :4], expected[:, :4], atol=0.05)
    np.testing.assert_allclose(output[:, 4:], expected[:, 4:], atol=1e-4)


def test_3l_yolo_in_onnx_equals_the_unfused_model(tmp_path):
    network = lively("3l-yolo")
    result = export(save_weights(tmp_path / "w.pt", network), imgsz=96, batch=2)
    assert_equals_model(result.file, network, batch=2)


@pytest.mark.filterwarnings("ignore")
def test_ultralytics_own_exporter_keeps_our_layers(tmp_path):
    """It swaps `C2f.forward`, which would bypass anything that a subclass added."""
    network = lively("yolov8n-cbam")
    model = YOLO(save_weights(tmp_path / "w.pt", network))
    assert_equals_model(model.export(format="onnx", imgsz=96, simplify=False), network, batch=1)


def test_the_command_writes_a_file_that_ultralytics_runs(cli, learnt, tmp_path):
    file, image = tmp_path / "model.onnx", draw(901)[0]
    arguments = "export", "--weights", learnt.weights, "--format", "onnx", "--out", file
    assert cli(*arguments, "--json").json["box_error"] < 0.01
    [theirs] = YOLO(file)(image[..., ::-1].copy(), verbose=False)
    assert list(theirs.names.values()) == CLASSES
    assert len(theirs.boxes)
    [ours] = Detector(learnt.weights)([image])
    np.testing.assert_allclose(theirs.boxes.xyxy, ours.xyxy, atol=0.01)
    assert "--overwrite" in cli(*arguments, status=2).stderr
