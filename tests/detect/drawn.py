"""Images of red squares and green discs on dark noise, and networks with no zero weights."""

import cv2
import numpy as np
import torch

from darkdata.detect.network import Network
from tests.support import save_image, save_text

CLASSES = ["square", "disc $^$"]
STILL = dict.fromkeys(("mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v"), 0.0)
QUICK = {"imgsz": 64, "batch": 4, "epochs": 1, "plots": False}


def draw(seed, size=(64, 64), background=50):
    """An RGB image with one shape, its class and its corners."""
    rng = np.random.default_rng(seed)
    image = rng.integers(background - 20, background + 20, (size[1], size[0], 3), np.uint8)
    side, kind = int(rng.integers(0.3 * max(size), 0.45 * max(size))) // 2 * 2, seed % 2
    x, y = (int(rng.integers(0, length - side)) for length in size)
    if kind:
        cv2.circle(image, (x + side // 2, y + side // 2), side // 2, (40, 220, 40), -1)
    else:
        image[y : y + side, x : x + side] = (220, 40, 40)
    return image, kind, np.array([x, y, x + side, y + side])


def make_yolo(root, background=50, keys=None, **counts):
    """A YOLO dataset with `counts` images per split. `keys` points data.yaml's at folders."""
    seed = 0
    for split, count in counts.items():
        for seed in range(seed + 1, seed + 1 + count):  # noqa: B020
            image, kind, (x1, y1, x2, y2) = draw(seed, background=background)
            save_image(root / f"images/{split}/{seed}.jpg", pixels=image)
            row = (x1 + x2) / 128, (y1 + y2) / 128, (x2 - x1) / 64, (y2 - y1) / 64
            save_text(root / f"labels/{split}/{seed}.txt", " ".join(map(str, (kind, *row))) + "\n")
    keys = keys or {split: split for split in counts}
    lines = [*(f"{key}: images/{folder}" for key, folder in keys.items()), f"names: {CLASSES}"]
    save_text(root / "data.yaml", "\n".join(lines) + "\n")
    return root


def shaken(module, std=0.1):
    """`module` with its zero-initialised weights made random, so that every path matters."""
    with torch.no_grad():
        for parameter in module.parameters():
            if not parameter.any():
                parameter.normal_(std=std)
    return module


def save_weights(path, network=None, **record):
    network = network or Network("yolov8n", CLASSES)
    torch.save({"model": network, "train_args": {"imgsz": 64}, **record}, path)
    return path


class Bomb:
    """Creates the file `path` when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")
