"""Full-size inputs for the benchmarks, grown from small samples of the real datasets."""

import json
import os
import random
import shutil
from itertools import cycle, islice, product
from pathlib import Path

import cv2
import numpy as np

import darkdata
from darkdata.dataset.geometry import to_xywh
from darkdata.parallel import thread_map


def photos(sample: Path, out: Path, count: int) -> Path:
    """`count` JPEGs: those under `sample`, over and over, under new names."""
    out.mkdir(parents=True)
    for i, path in enumerate(islice(cycle(sorted(sample.rglob("*.jpg"))), count)):
        shutil.copyfile(path, out / f"{i:06}.jpg")
    return out


def coco(sample: Path, out: Path, images: int, annotations: int, with_images: bool = False) -> Path:
    """A train2017 of this size, whose records are those of a real COCO folder, shuffled."""
    document = json.loads((sample / "annotations/instances_train2017.json").read_bytes())
    owned = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        owned[annotation["image_id"]].append(annotation)
    originals = list(islice(cycle(document["images"]), images))
    records = [(i, a) for i, image in enumerate(originals, 1) for a in owned[image["id"]]]
    random.Random(0).shuffle(records)
    document["annotations"] = [
        annotation | {"id": id, "image_id": image}
        for id, (image, annotation) in enumerate(islice(cycle(records), annotations), 1)
    ]
    document["images"] = [
        image | {"id": i, "file_name": f"{i:012}.jpg"} for i, image in enumerate(originals, 1)
    ]
    (out / "annotations").mkdir(parents=True)
    text = json.dumps(document, separators=(",", ": "))
    (out / "annotations/instances_train2017.json").write_text(text, "utf-8")
    if with_images:
        real = shutil.copytree(sample / "train2017", out / ".photos", copy_function=shutil.copyfile)
        (out / "train2017").mkdir()
        for i, image in enumerate(originals, 1):
            os.link(real / image["file_name"], out / f"train2017/{i:012}.jpg")
    return out


def crops(sample: Path, out: Path, count: int, size_wh: tuple[int, int] = (640, 480)) -> Path:
    """A COCO folder of `count` distinct images, each four random cuts of real photos."""
    rng = np.random.default_rng(count)
    real = [cv2.imread(str(path)) for path in sorted(sample.rglob("*.jpg"))[:200]]
    width, height = size_wh[0] // 2, size_wh[1] // 2

    def cut() -> np.ndarray:
        photo = real[rng.integers(len(real))][:, :: rng.choice([1, -1])]
        top, left = (rng.random(2) * photo.shape[:2] / 3).astype(int)
        return cv2.resize(photo[top:, left:], (width, height))

    (out / "images").mkdir(parents=True)
    images, boxes = [], []
    for id in range(1, count + 1):
        mosaic = np.vstack([np.hstack([cut(), cut()]) for _ in range(2)])
        cv2.imwrite(str(out / f"images/{id}.jpg"), mosaic, [cv2.IMWRITE_JPEG_QUALITY, 90])
        images.append({"id": id, "file_name": f"{id}.jpg"})
        for x, y in product((0, width), (0, height)):
            box = {"image_id": id, "category_id": int(rng.integers(1, 4))}
            bbox = np.array([x + 20, y + 20, width / 2, height / 2])
            boxes.append(box | {"id": len(boxes) + 1, "bbox": bbox.tolist()})
    categories = [{"id": id, "name": name} for id, name in enumerate(["person", "car", "dog"], 1)]
    document = {"images": images, "annotations": boxes, "categories": categories}
    (out / "instances.json").write_text(json.dumps(document), "utf-8")
    return out


def voc(
    source: Path, out: Path, times: int, count: int | None = None, distinct: bool = False
) -> Path:
    """The first `count` files of a real VOC folder, so many `times` over.

    If `distinct`, each repeat is rolled sideways by another share, and so is a new picture.
    """
    (out / "Annotations").mkdir(parents=True)
    (out / "JPEGImages").mkdir()

    def repeat(label: Path) -> None:
        photo, text = source / f"JPEGImages/{label.stem}.jpg", label.read_text("utf-8")
        image = cv2.imread(str(photo)) if distinct else None
        for n in range(times):
            name = f"{n}{label.stem}"
            renamed = text.replace(photo.name, f"{name}.jpg")
            (out / f"Annotations/{name}.xml").write_text(renamed, "utf-8")
            if distinct and n:
                rolled = np.roll(image, n * image.shape[1] // times, 1)
                cv2.imwrite(f"{out}/JPEGImages/{name}.jpg", rolled, [cv2.IMWRITE_JPEG_QUALITY, 92])
            else:
                shutil.copyfile(photo, out / f"JPEGImages/{name}.jpg")

    list(thread_map(repeat, sorted(source.glob("Annotations/*.xml"))[:count]))
    return out


def detections(folder: Path) -> Path:
    """A results file beside a dataset: its boxes, shaken, and as many false ones."""
    dataset, rng = darkdata.load(folder), np.random.default_rng(0)
    boxes, found = dataset.boxes, []
    for spread in (5, 60):
        shaken = np.abs(to_xywh(boxes.xyxy) + rng.normal(0, spread, (len(boxes), 4))).round(1)
        found += [
            {"image_id": dataset.samples[i].file, "category_id": dataset.classes[c]}
            | {"bbox": bbox, "score": round(rng.random(), 3)}
            for i, c, bbox in zip(boxes.sample_id, boxes.class_id, shaken.tolist(), strict=True)
        ]
    (file := folder.with_suffix(".json")).write_text(json.dumps(found), "utf-8")
    return file
