"""`darkdata eval` beside pycocotools, on made-up results of the size of COCO's val2017.

python benchmarks/scoring.py [IMAGES]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import DARKDATA, report, time_commands

PYCOCOTOOLS = """
import sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
evaluator = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluator.evaluate(); evaluator.accumulate(); evaluator.summarize()
"""


def write_files(
    folder: Path, images: int, classes: int = 80, each: int = 7, found: int = 100
) -> list[Path]:
    """Ground truth of `each` objects an image, as dense as seven in 640 px, and two models'."""
    rng = np.random.default_rng(0)
    image = np.repeat(np.arange(1, images + 1), each)
    side = round(320 * (each / 7) ** 0.5)
    category = (rng.zipf(1.4, len(image)) if classes < 100 else np.arange(len(image))) % classes + 1
    boxes = np.hstack([rng.uniform(0, side, (len(image), 2)), rng.uniform(8, 160, (len(image), 2))])
    rows = zip(image.tolist(), category.tolist(), boxes.round(2).tolist(), strict=True)
    documents: dict[str, object] = {
        "truth": {
            "info": {},
            "images": [
                {"id": i, "file_name": f"{i}.jpg", "width": 2 * side, "height": 2 * side}
                for i in range(1, images + 1)
            ],
            "categories": [{"id": c, "name": f"class {c}"} for c in range(1, classes + 1)],
            "annotations": [
                {"id": n, "image_id": i, "category_id": c, "bbox": b, "area": b[2] * b[3]}
                | {"iscrowd": 0}
                for n, (i, c, b) in enumerate(rows, 1)
            ],
        }
    }
    for name in ("first", "second"):
        of = rng.integers(len(image), size=found * images)
        error = rng.uniform(0.01, 0.6, len(of))
        moved = np.abs(boxes[of] + rng.normal(0, error[:, None] * np.tile(boxes[of, 2:], 2)))
        label = np.where(rng.random(len(of)) > error, category[of], rng.permutation(category[of]))
        columns = image[of], label, moved.round(2), (rng.random(len(of)) ** (20 * error)).round(5)
        documents[name] = [
            {"image_id": i, "category_id": c, "bbox": b, "score": s}
            for i, c, b, s in zip(*(column.tolist() for column in columns), strict=True)
        ]
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document), "utf-8")
    return [folder / f"{name}.json" for name in documents]


def main(images: int = 5000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        truth, first, second = write_files(Path(scratch), images)
        one = [*DARKDATA, "eval", truth, "--predictions", first, "--json"]
        commands = {
            "darkdata eval": one,
            "pycocotools": [sys.executable, "-c", PYCOCOTOOLS, truth, first],
            "two models, no bootstrap": [*one, "--predictions", second, "--draws", 0],
            "two models, 1,000 resamples": [*one, "--predictions", second],
        }
        title = f"Scoring {100 * images:,} detections on {images:,} images"
        report(title, time_commands(commands, Path(scratch), rounds=1))
        for title, sizes in {
            "12,000 classes": {"images": images, "classes": 12_000, "found": 20},
            "4 images of 1,900 objects": {"images": 4, "classes": 1, "each": 1900, "found": 3800},
            "4 images of 19,000 objects": {
                "images": 4,
                "classes": 1,
                "each": 19_000,
                "found": 38_000,
            },
        }.items():
            write_files(Path(scratch), **sizes)
            command = {"darkdata eval --protocol voc": [*one, "--protocol", "voc"]}
            report(title, time_commands(command, Path(scratch), rounds=1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
