import pytest
import torch

from darkdata.detect import train
from darkdata.detect.trainer import Trainer
from tests.detect.drawn import make_yolo

LEARN = {"imgsz": 64, "batch": 8, "mosaic": 0.0, "val": False, "save": False, "plots": False}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return make_yolo(tmp_path_factory.mktemp("tiny"), train=4, val=2)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return make_yolo(tmp_path_factory.mktemp("shapes"), train=96, val=16)


@pytest.fixture(scope="session")
def learn(shapes, tmp_path_factory):
    def run(model, epochs):
        return train(shapes, tmp_path_factory.mktemp("run"), model, epochs=epochs, **LEARN)

    return run


@pytest.fixture(scope="session")
def learnt(learn):
    """YOLOv8+CBAM, trained from scratch on the drawn shapes."""
    return learn("yolov8n-cbam", 12)


@pytest.fixture
def trainers(monkeypatch):
    """Every `Trainer` that starts during the test."""
    started, original = [], Trainer.train

    def spy(self):
        started.append(self)
        original(self)

    monkeypatch.setattr(Trainer, "train", spy)
    return started


@pytest.fixture
def prepared(monkeypatch, tmp_path):
    """Call `train` only as far as its first step, and return the trainer."""

    class Ready(Exception):  # noqa: N818
        pass

    def stop(self):
        self._setup_train()
        raise Ready(self)

    def prepare(data, model="yolov8n", **options):
        with monkeypatch.context() as patch, pytest.raises(Ready) as ready:  # noqa: PT012
            patch.setattr(Trainer, "_do_train", stop)
            train(data, tmp_path / "prepared", model, **{"plots": False, **options})
        return ready.value.args[0]

    return prepare
