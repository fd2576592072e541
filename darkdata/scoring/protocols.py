"""The rules in which the four ways of scoring differ."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5
RECALLS = np.linspace(0, 1, 101)
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
"""COCO's ranges of area. Both ends are included."""


def _coco_points(recall: Floats) -> Floats:
    """The share of the 101 recall levels that `recall` reaches."""
    nearest = (recall * 100 + 0.5).astype(np.intp)
    return (nearest + (RECALLS[nearest] <= recall)) / 101


def _trapezoids(recall: Floats) -> Floats:
    """The trapezoid rule's weight of the levels that `recall` exceeds, so at most 0.995."""
    nearest = (recall * 100 + 0.5).astype(np.intp)
    return np.asarray(np.maximum(nearest + (RECALLS[nearest] < recall) - 0.5, 0) / 100)


@dataclass(frozen=True)
class Protocol:
    title: str
    weight: Callable[[Floats], Floats] = lambda recall: recall
    """The share of AP that lies at or below a recall. The identity gives all-point AP."""
    second_choice: bool = False
    """Whether a detection whose best object is taken may have the next best."""
    extra_pixel: int = 0
    """What is added to each width and height."""
    most: int | None = None
    """How many detections of one class in one image count."""
    can_ignore: bool = True
    """Whether a detection on a crowd or a difficult object is set aside, rather than false."""
    last_of_equals: bool = False
    """Which of two objects with the same overlap is matched."""
    smooth_f1: bool = False
    """Whether P and R are interpolated between scores, and F1 smoothed before its peak is found."""


PROTOCOLS = {
    "coco": Protocol("COCO", _coco_points, second_choice=True, most=100, last_of_equals=True),
    "voc": Protocol("VOC all-point"),
    "darkface": Protocol("DARK FACE", extra_pixel=1),
    "ultralytics": Protocol(
        "ultralytics", _trapezoids, second_choice=True, can_ignore=False, smooth_f1=True
    ),
}
