"""Keeping labelled objects from being darkened into nothing."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from darkdata.imaging.codec import Image

VISIBLE = 1.0
"""The mean signal, in grey levels, below which a box is a label on nothing."""


T = TypeVar("T", bound=np.generic)

_ACROSS = 32


def patches(image: NDArray[T], xyxy: NDArray[np.float64]) -> Iterator[NDArray[T]]:
    """The pixels of each box that has any, thinned evenly where it is large."""
    for x1, y1, x2, y2 in xyxy.clip(0, max(image.shape[:2])).tolist():
        patch = image[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)]
        if patch.size:
            yield patch[:: len(patch) // _ACROSS + 1, :: patch.shape[1] // _ACROSS + 1]


def box_means(image: NDArray[T], xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([patch.sum() / patch.size for patch in patches(image, xyxy)], np.float64)


def count_erased(dark: Image, xyxy: NDArray[np.float64]) -> int:
    return int((box_means(dark, xyxy) < VISIBLE).sum())
