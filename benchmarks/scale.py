"""Every command as its input grows, through the command line and the API, then at full size.

python benchmarks/scale.py growth VOC2007
python benchmarks/scale.py detect COCO_PHOTOS
python benchmarks/scale.py full COCO_SAMPLE EXDARK
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import standins
from harness import DARKDATA, time_commands

import darkdata as dd


def measure(jobs, scratch: Path, api: bool = True) -> dict[str, str]:
    """Each job is a command's words and the call that does the same, or None."""
    cells = {}
    for name, (words, call) in jobs.items():
        [(seconds, megabytes)] = time_commands({name: [*DARKDATA, *words]}, scratch, 1).values()
        cells[name] = f"{seconds:.1f} s, {megabytes:,.0f} MB"
        if call and api:
            (out := scratch / "api").mkdir()
            start = time.perf_counter()
            call(out / "out")
            cells[name] += f" ({time.perf_counter() - start:.1f} s)"
            shutil.rmtree(out)
    return cells


def print_table(columns: dict[str, dict[str, str]]) -> None:
    print("| |", " | ".join(columns), "|\n|---" + "|--:" * len(columns) + "|")
    for name in next(iter(columns.values())):
        print(f"| `{name}` |", " | ".join(cells[name] for cells in columns.values()), "|")


def dataset_jobs(day: Path, night: Path):
    out, found = ["--out", "{out}"], standins.detections(day)
    return {
        "convert": (["convert", "auto2coco", day, *out], lambda o: dd.convert(day, o, "coco")),
        "filter": (
            ["filter", day, "--classes", "car", *out],
            lambda o: dd.write(dd.filter_classes(dd.load(day), ["car"]), o),
        ),
        "merge": (
            ["merge", day, night, *out],
            lambda o: dd.write(dd.merge([dd.load(day), dd.load(night)]), o),
        ),
        "split": (["split", day, *out], lambda o: dd.write(dd.split(dd.load(day)), o)),
        "clean": (["clean", day, *out], lambda o: dd.write(dd.clean(day), o)),
        "enhance": (["enhance", day, *out], lambda o: dd.enhance_dataset(day, o)),
        "darken": (["darken", day, *out], lambda o: dd.darken_dataset(day, o)),
        "darken --recipe matched": (
            ["darken", day, "--recipe", "matched", *out],
            lambda o: dd.darken_dataset(day, o, "matched"),
        ),
        "check": (["check", day], lambda o: dd.check(day)),
        "report": (["report", day, "--out", "{out}.html"], lambda o: dd.report(day, f"{o}.html")),
        "fit": (["fit", night / "images", *out], lambda o: dd.fit(night / "images", o)),
        "preview": (["preview", day, "--out", "{out}.png"], lambda o: dd.preview(day, f"{o}.png")),
        "realism": (
            ["realism", night, day, "--out", "{out}.png"],
            lambda o: dd.realism(night, day, f"{o}.png"),
        ),
        "eval --predictions": (
            ["eval", day, "--predictions", found],
            lambda o: dd.evaluate(day, {"found": found}),
        ),
    }


def detect_jobs(day: Path, weights: Path):
    quick = {"epochs": 1, "imgsz": 192, "batch": 8}
    return {
        "train": (
            ["train", day, "--out", "{out}", *(f"{key}={value}" for key, value in quick.items())],
            lambda o: dd.detect.train(day, o, **quick),
        ),
        "predict": (
            ["predict", day / "images", "--weights", weights, "--out", "{out}"],
            lambda o: dd.detect.predict(day / "images", dd.detect.Detector(weights), o),
        ),
        "eval --weights": (
            ["eval", day, "--split", "all", "--weights", weights],
            lambda o: dd.evaluate(day, {"run": dd.detect.Detector(weights)}, split="all"),
        ),
        "export": (
            ["export", "--weights", weights, "--out", "{out}.onnx"],
            lambda o: dd.detect.export(weights, f"{o}.onnx"),
        ),
    }


def growth(scratch: Path, voc: Path) -> None:
    day, columns = scratch / "day", {}
    for title, make in {
        "20 photos": lambda: standins.voc(voc, day, 1, 20),
        "VOC2007": lambda: standins.voc(voc, day, 1),
        "Ten times that": lambda: standins.voc(voc, day, 10, distinct=True),
        "20 of 5472×3648": lambda: standins.crops(voc, day, 20, (5472, 3648)),
    }.items():
        night = dd.darken_dataset(make(), scratch / "night")
        columns[title] = measure(dataset_jobs(day, night.out), scratch, api=night.images < 20_000)
        shutil.rmtree(day)
        shutil.rmtree(night.out)
    print_table(columns)


def detect(scratch: Path, photos: Path) -> None:
    days = {count: standins.crops(photos, scratch / str(count), count) for count in (10, 100)}
    weights = dd.detect.train(days[10], scratch / "run", epochs=1, imgsz=192, batch=8).weights
    print_table(
        {f"{n} images": measure(detect_jobs(day, weights), scratch) for n, day in days.items()}
    )


def full(scratch: Path, coco_sample: Path, exdark: Path) -> None:
    coco = standins.coco(coco_sample, scratch / "coco", 118_287, 860_001, with_images=True)
    out = ["--out", "{out}"]
    jobs = {
        "synth coco": ["synth", "coco", coco, "--exdark", exdark, *out],
        "filter --classes exdark --to coco --labels-only": [
            *("filter", coco, "--classes", "exdark", "--to", "coco", "--labels-only", *out)
        ],
    }
    print_table(
        {"Full size": measure({name: (words, None) for name, words in jobs.items()}, scratch)}
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        part = {"growth": growth, "detect": detect, "full": full}[sys.argv[1]]
        part(Path(folder), *map(Path, sys.argv[2:]))
