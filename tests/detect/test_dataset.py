"""What the network is shown: darkening on the fly, and nothing from albumentations."""

import pickle
import random
import sys

import numpy as np
import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.data.build import build_dataloader
from ultralytics.utils.torch_utils import init_seeds

import darkdata
from darkdata.detect.dataset import Feeding, TileDarkening, TrainingSet
from darkdata.recipes.base import Darkened, Recipe
from darkdata.recipes.paper import Paper
from tests.detect.drawn import STILL, draw, make_yolo


@pytest.fixture(scope="module")
def bright(tmp_path_factory):
    return make_yolo(tmp_path_factory.mktemp("bright"), background=200, train=8, val=2)


def feed(root, darkening=None, **hyp):
    return TrainingSet(
        darkdata.load(root), Feeding(darkening), imgsz=64, hyp=get_cfg(overrides=hyp)
    )


def test_the_share_is_kept_and_noise_is_fresh(bright):
    dataset = feed(bright, TileDarkening(0.3, Paper()), **STILL)
    random.seed(0)
    images = [dataset[0]["img"] for _ in range(300)]
    dark = [image for image in images if image.float().mean() < 120]
    assert 65 < len(dark) < 115
    assert len({image.numpy().tobytes() for image in images}) == len(dark) + 1


def test_a_recipe_gets_rgb_and_pixel_boxes_and_labels_stay(bright):
    seen = []

    class RedOnly(Recipe, frozen=True):
        def apply(self, image, rng, xyxy):
            seen.append((image, xyxy))
            return Darkened(image * np.uint8([1, 0, 0]), {})

    dataset = feed(bright, TileDarkening(1, RedOnly()), **STILL)
    index = next(i for i, path in enumerate(dataset.im_files) if path.endswith("2.jpg"))
    item, (image, _, corners) = dataset[index], draw(2, background=200)
    assert np.abs(seen[0][0].astype(int) - image).mean() < 12
    np.testing.assert_allclose(seen[0][1], [corners], atol=1e-3)
    assert item["img"].flatten(1).any(1).tolist() == [True, False, False]
    assert torch.equal(item["bboxes"], feed(bright, **STILL)[index]["bboxes"])


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_are_seeded_and_never_repeat_each_other(bright):
    dataset = pickle.loads(pickle.dumps(feed(bright, TileDarkening(1, Paper()), **STILL)))
    dataset.labels, dataset.im_files = dataset.labels[:1] * 4, dataset.im_files[:1] * 4

    def two_epochs(seed):
        init_seeds(seed)
        loader = build_dataloader(dataset, 1, workers=2, device="cpu")
        images = [batch["img"].numpy().tobytes() for _ in range(2) for batch in loader]
        loader.close()
        return images

    first = two_epochs(1)
    assert first == two_epochs(1)
    assert len({*first, *two_epochs(2)}) == 16


def test_validation_is_never_darkened(prepared, bright):
    trainer = prepared(bright, darken=1.0, imgsz=64, **STILL)
    assert trainer.train_loader.dataset[0]["img"].float().median() < 130
    assert trainer.test_loader.dataset[0]["img"][:, 16:-16, 16:-16].float().median() > 180


def test_results_do_not_depend_on_albumentations(bright, monkeypatch):
    def images():
        init_seeds(0)
        dataset = feed(bright, TileDarkening(0.5, Paper()))
        return torch.stack([dataset[i % 8]["img"] for i in range(100)])

    pytest.importorskip("ultralytics").data.augment.Albumentations()  # sets its offline switch
    pytest.importorskip("albumentations")
    installed = images()
    monkeypatch.setitem(sys.modules, "albumentations", None)
    assert torch.equal(images(), installed)
