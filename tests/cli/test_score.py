import json
import subprocess
import sys

import pytest
from PIL import Image

from tests.scoring.scenes import files, reference, save_json, scene
from tests.support import save_image, save_text


@pytest.fixture
def paths(tmp_path):
    return files(tmp_path, *scene(0))


def test_every_table_names_its_split_and_protocol(cli, paths):
    printed = cli("eval", paths[0], "--predictions", paths[1]).stdout
    assert printed.count("all images, COCO protocol") == printed.count("mAP50-95") == 3
    assert f"{reference(*scene(0)).stats[0]:.3f}" in printed.splitlines()[-1]


def test_several_files_stand_side_by_side(cli, paths, tmp_path):
    other = save_json(tmp_path / "few/found.json", scene(0)[1][:5])
    printed = cli("eval", paths[0], "--predictions", paths[1], "--predictions", other).stdout
    assert "1,000 paired resamples of the images" in printed
    assert printed.splitlines()[-1].split()[::5] == ["few/found.json", "worse"]


def test_names_stay_text_and_only_our_own_files_are_replaced(cli, tmp_path):
    truth, results = scene(0)
    for category, name in zip(truth["categories"], ["[red]$\\x$", "_人", "<b>"], strict=True):
        category["name"] = name
    data, found = files(tmp_path, truth, results)
    command = ["eval", data, "--predictions", found, "--out", out := tmp_path / "out"]
    assert "[red]$\\x$" in cli(*command).stdout
    saved = json.loads((out / "scores.json").read_bytes())
    assert (saved["darkdata_scores"], saved["map"]) == (
        1,
        pytest.approx(reference(truth, results).stats[0]),
    )
    with Image.open(out / "pr-curves.png") as picture:
        assert picture.width > 600
    assert "--overwrite" in cli(*command, status=2).stderr
    cli(*command, "--overwrite")
    save_text(out / "scores.json", '{"mine": 1}')
    assert "did not write" in cli(*command, "--overwrite", status=2).stderr


@pytest.mark.parametrize(
    ("more", "hint"),
    [
        (["--split", "dev"], "train, val, test, all"),
        (["--engine", "pycocotools", "--protocol", "voc"], "only the coco protocol"),
        (["--category-ids", "car=1"], "0=car"),
        (["--draws", "99999"], "10,000"),
        (["--predictions", "absent.json"], "no such file"),
    ],
)
def test_wrong_usage(cli, paths, more, hint):
    assert hint in cli("eval", paths[0], "--predictions", paths[1], *more, status=2).stderr


def test_nothing_to_score_or_to_score_against(cli, paths, tmp_path):
    assert "--weights" in cli("eval", paths[0], status=2).stderr
    images = save_image(tmp_path / "photos/a.jpg").parent
    assert "no labelled objects" in cli("eval", images, "--predictions", paths[1], status=1).stderr
    assert "score" in cli("eval", paths[0], "--predictions", paths[0], status=1).stderr


def test_saved_predictions_need_no_torch(paths):
    code = (
        "import sys; sys.modules.update(torch=None, ultralytics=None);"
        "from darkdata.cli import main; main()"
    )
    words = ["eval", paths[0], "--predictions", paths[1], "--json"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, check=True)
    assert json.loads(done.stdout)["map50"] == pytest.approx(reference(*scene(0)).stats[1])
