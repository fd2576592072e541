"""Other people's machines, as far as this one can stand in for them."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch

import darkdata
from darkdata.detect import trainer
from darkdata.detect.devices import announce, choose_device
from darkdata.detect.network import Network

ROOT = Path(__file__).resolve().parents[2]


def saved_bytes(network, images):
    saved = {}

    def count(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with (
        torch.autograd.graph.saved_tensors_hooks(count, lambda t: t),
        torch.autocast("cpu", torch.bfloat16),
    ):
        outputs = network(images)
    return sum(saved.values()), outputs


def test_3l_yolo_keeps_under_5_gib_for_the_backward_pass():
    """A batch of 24 at 640 px has 96 times the pixels of one image at 320 px."""
    network = Network("3l-yolo", list("abcdefghijkl")).train()
    one, two = (saved_bytes(network, torch.rand(n, 3, 320, 320))[0] for n in (1, 2))
    assert one + 95 * (two - one) < 5 * 2**30


def test_recomputing_gives_the_same_gradients(monkeypatch):
    block, gradients = Network("3l-yolo", ["a"]).model[-1].blocks[0].train(), []
    levels = [torch.rand(1, 128, side, side, requires_grad=True) for side in (8, 4, 2)]
    for large in (1, 10**6):
        monkeypatch.setattr("darkdata.detect.head._LARGE", large)
        with torch.autocast("cpu", torch.bfloat16):
            total = sum(level.float().square().sum() for level in block(levels))
        gradients.append(torch.autograd.grad(total, levels[1])[0])
    torch.testing.assert_close(*gradients, atol=0.1, rtol=0.05)


def test_an_apple_gpu_is_used_if_there_and_refused_if_not(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(darkdata.UsageError, match="no Apple"):
        choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("darkdata.detect.devices.select_device", lambda name, verbose: name)
    assert choose_device(None).type == "mps"


def test_a_fall_back_to_the_cpu_names_the_remedy():
    assert ["pytorch.org" in announce(torch.device("cpu"), chosen) for chosen in (False, True)] == [
        True,
        False,
    ]


def test_saving_waits_for_a_viewer_to_close_the_file(tmp_path, monkeypatch):
    refusals, replace = [PermissionError] * 2, Path.replace

    def held(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(trainer.time, "sleep", lambda seconds: None)
    with trainer._drafts(tmp_path) as drafts:
        (drafts / "best.pt").write_text("new")
    assert (tmp_path / "best.pt").read_text() == "new"


def test_importing_leaves_the_users_ultralytics_its_own_settings(tmp_path):
    code = "import os; os.environ['YOLO_CONFIG_DIR'] = os.getcwd()\n"
    code += "import darkdata.detect, ultralytics\n"
    code += "print([k for k in os.environ if k.startswith('YOLO')], "
    code += "ultralytics.settings.file.is_relative_to(os.getcwd()))"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("YOLO_")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "['YOLO_CONFIG_DIR'] True\n"


def test_the_line_for_an_environment_with_ultralytics_has_all_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = [*project["dependencies"], *project["optional-dependencies"]["train"]]
    names = {
        re.match(r"[\w-]+", line)[0]
        for line in needed
        if not re.match("opencv|ultralytics|torch", line)
    }
    line = re.search(
        r"```\n([^`]*)pip install --no-deps \.\n", (ROOT / "README.md").read_text("utf-8"), re.S
    )[1]
    assert set(re.findall(r"[a-z][\w-]+", line)) - {"pip", "install"} == names
