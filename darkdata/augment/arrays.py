"""Darkening the arrays that other pipelines have."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkdata.errors import UsageError
from darkdata.recipes.base import Recipe
from darkdata.recipes.catalogue import darken


def check_probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise UsageError(f"p is a probability, from 0 to 1; got {p}.")
    return p


def darken_array(image: NDArray[Any], recipe: Recipe, seed: int, xyxy: ArrayLike) -> NDArray[Any]:
    """`darken` for `uint8`, or for floats from 0 to 1."""
    if image.dtype.kind != "f":
        return darken(image, recipe, rng=seed, boxes=xyxy)
    if image.min() < -0.01 or image.max() > 1.01:
        raise UsageError("Darkening takes uint8, or floats from 0 to 1. Put it before Normalize.")
    levels = (image * 255).round().clip(0, 255).astype(np.uint8)
    return np.asarray(darken(levels, recipe, rng=seed, boxes=xyxy) / 255, image.dtype)
