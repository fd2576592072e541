"""The scripts that people write instead of `darkdata darken`, on every core.

    python benchmarks/darken_peers.py {albumentations,numpy,codec} IMAGES OUT

`codec` adds no noise. It only decodes, dims and encodes, which no tool can avoid.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np

Pipeline = Callable[[np.ndarray], np.ndarray]


def albumentations_pipeline() -> Pipeline:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations

    steps = [
        albumentations.MultiplicativeNoise(multiplier=(0.6, 0.8), p=1),
        albumentations.RandomGamma(gamma_limit=(200, 500), p=1),
        albumentations.ShotNoise(scale_range=(1 / 255, 1 / 255), p=1),
        albumentations.GaussNoise(std_range=(0.1 / 255, 0.3 / 255), p=1),
    ]
    composed = albumentations.Compose(steps)
    return lambda image: composed(image=image)["image"]


def numpy_pipeline() -> Pipeline:
    rng = np.random.default_rng()

    def darken(image: np.ndarray) -> np.ndarray:
        read_noise = rng.standard_normal(image.shape, np.float32)
        read_noise *= rng.uniform(0.1, 0.3)
        read_noise += rng.poisson(_curve(rng).take(image))
        return read_noise.round(out=read_noise).clip(0, 255, out=read_noise).astype(np.uint8)

    return darken


def codec_pipeline() -> Pipeline:
    rng = np.random.default_rng()
    return lambda image: cv2.LUT(image, _curve(rng).astype(np.uint8))


def _curve(rng: np.random.Generator) -> np.ndarray:
    return 255 * np.linspace(0, rng.uniform(0.6, 0.8), 256) ** rng.uniform(2, 5)


@cache
def _pipeline(name: str) -> Pipeline:
    cv2.setNumThreads(1)
    return globals()[f"{name}_pipeline"]()


def _convert(name: str, path: Path, out: Path) -> None:
    pipeline, image = _pipeline(name), cv2.imread(str(path))
    bright = cv2.mean(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0] > 80
    dark = pipeline(image) if bright else image
    cv2.imwrite(str(out / path.name), dark, [cv2.IMWRITE_JPEG_QUALITY, 95])


if __name__ == "__main__":
    peer, images, out = sys.argv[1], sorted(Path(sys.argv[2]).glob("*.jpg")), Path(sys.argv[3])
    out.mkdir(parents=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(_convert, repeat(peer), images, repeat(out), chunksize=8))
