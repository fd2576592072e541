"""Random ground truth with detections, and scorers that share no code with darkdata."""

import contextlib
import copy
import io
import json

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support import save_text


def scene(seed, images=12, classes=3, crowds=0.0, difficult=0.0, ties=True):
    """A COCO document and results. Boxes lie on a coarse grid, so that overlaps tie too."""
    rng = np.random.default_rng(seed)
    ids = (3 * rng.permutation(images) + 500).tolist()
    categories = [2 * c + 3 for c in range(classes)]
    annotations, results = [], []
    for id in ids:
        for _ in range(rng.integers(1 if id == ids[0] else 0, 7)):
            box = np.append(rng.integers(1, 12, 2) * 8, rng.choice([16, 32, 40, 96, 120], 2))
            plain, category = not annotations, int(rng.choice(categories))
            annotations.append(
                {"id": len(annotations) + 1, "image_id": id, "category_id": category}
                | {"bbox": box.tolist(), "area": float(box[2] * box[3] * rng.choice([1, 0.7]))}
                | {"iscrowd": int(not plain and rng.random() < crowds)}
                | {"difficult": int(not plain and rng.random() < difficult)}
            )
            for _ in range(rng.integers(plain, 4)):
                shift = rng.integers(-2, 3, 4) * 2 if ties else rng.normal(0, 2.5, 4)
                wrong = rng.random() < 0.15
                results.append(
                    {"image_id": id, "bbox": (box + shift).tolist()}
                    | {"category_id": int(rng.choice(categories)) if wrong else category}
                    | {"score": round(rng.random(), 1 if ties else 12)}
                )
    truth = {
        "info": {},
        "images": [{"id": i, "file_name": f"x{i}.jpg", "width": 256, "height": 256} for i in ids],
        "categories": [{"id": c, "name": f"class {c}"} for c in categories],
        "annotations": annotations,
    }
    return truth, [results[i] for i in rng.permutation(len(results))]


def save_json(path, value):
    return save_text(path, json.dumps(value))


def files(folder, truth, results):
    return save_json(folder / "truth.json", truth), save_json(folder / "found.json", results)


def reference(truth, results, images=None):
    """pycocotools, run as its documentation shows."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = copy.deepcopy(truth)
        coco.createIndex()
        evaluator = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "bbox")
        if images:
            evaluator.params.imgIds = images
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator


def iou(a, b, extra=0):
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]) + extra
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1]) + extra
    shared = max(width, 0) * max(height, 0)
    return shared / ((a[2] + extra) * (a[3] + extra) + (b[2] + extra) * (b[3] + extra) - shared)


def voc_points(truth, results, category, threshold=0.5, extra=0):
    """(score, hits, false) after each detection by the VOC devkit's rules, and the objects."""
    objects = [a for a in truth["annotations"] if a["category_id"] == category]
    own = [r for r in results if r["category_id"] == category]
    taken, false, points = set(), 0, []
    for result in sorted(own, key=lambda r: (-r["score"], r["image_id"])):
        near = [a for a in objects if a["image_id"] == result["image_id"]]
        best = max(near, key=lambda a: iou(result["bbox"], a["bbox"], extra), default=None)
        if best is None or iou(result["bbox"], best["bbox"], extra) < threshold:
            false += 1
        elif best["difficult"]:
            continue
        elif best["id"] in taken:
            false += 1
        else:
            taken.add(best["id"])
        points.append((result["score"], len(taken), false))
    return points, sum(not a["difficult"] for a in objects)


def all_point_ap(points, objects):
    best = [
        max((hits / (hits + false) for _, hits, false in points if hits >= k), default=0)
        for k in range(1, objects + 1)
    ]
    return sum(best) / objects
