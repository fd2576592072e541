import hashlib
import pickletools
import zipfile

import pytest
import torch
from ultralytics.nn.tasks import ClassificationModel

from darkdata.detect import Detector
from darkdata.detect.network import Network
from darkdata.errors import DataError, UsageError
from tests.detect.drawn import CLASSES, Bomb, save_weights


def test_class_paths_never_change(tmp_path):
    path = tmp_path / "both.pt"
    torch.save([Network("3l-yolo", CLASSES), Network("yolov8n-cbam", CLASSES)], path)
    names = _globals_in(path)
    assert {name for name in names if name.startswith("darkdata")} == {
        "darkdata.detect.network.Network",
        *(f"darkdata.detect.layers.{name}" for name in ("SAConv", "ECA", "CBAM")),
        *(f"darkdata.detect.deform.{name}" for name in ("DCNv3", "StridedDCNv2")),
        *(f"darkdata.detect.head.{name}" for name in ("DyReLU", "DyHeadBlock", "DynamicDetect")),
    }


def _globals_in(path):
    with zipfile.ZipFile(path) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("data.pkl")]
        operations = pickletools.genops(archive.read(name))
    return [argument.replace(" ", ".") for op, argument, _ in operations if op.name == "GLOBAL"]


@pytest.mark.parametrize(
    ("name", "digest"), [("3l-yolo", "567bb1a583ef"), ("yolov8n-cbam", "c9d28c78c092")]
)
def test_parameter_names_and_shapes_never_change(name, digest):
    layout = [(key, *tensor.shape) for key, tensor in Network(name, CLASSES).state_dict().items()]
    assert hashlib.sha256(repr(layout).encode()).hexdigest()[:12] == digest


def test_weights_never_run_code(tmp_path):
    path = save_weights(tmp_path / "bomb.pt", extra=Bomb(tmp_path / "ran"))
    with pytest.raises(DataError, match=r"bomb\.pt.*could run code"):
        Detector(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04cut short"])
def test_a_damaged_file_is_named_and_left_in_place(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yolov8n.pt").write_bytes(content)  # ultralytics deletes and fetches this name
    with pytest.raises(DataError, match=r"yolov8n\.pt.*damaged"):
        Detector("yolov8n.pt")
    assert (tmp_path / "yolov8n.pt").read_bytes() == content


def test_other_files_get_their_own_message(tmp_path):
    with pytest.raises(UsageError, match="no such weights"):
        Detector(tmp_path / "mine.pt")
    with pytest.raises(UsageError, match=r"is not here\. Get https://github.com/ultralytics"):
        Detector(tmp_path / "yolov8n.pt")
    classifier = ClassificationModel("yolov8n-cls.yaml", nc=2, verbose=False)
    with pytest.raises(DataError, match="no YOLO box detector"):
        Detector(save_weights(tmp_path / "a.pt", classifier))
    with pytest.raises(DataError, match="newer darkdata"):
        Detector(save_weights(tmp_path / "b.pt", Network("yolov8n", CLASSES, version=3)))


def test_any_file_name_opens(tmp_path):
    assert Detector(save_weights(tmp_path / "Ann's yolov5n (1).pth")).classes == CLASSES
