"""Taking the day's light out of a picture and putting the night's in, on small maps."""

import cv2
import numpy as np
from numpy.typing import NDArray

from darkdata.recipes.matched.look import Look

Plane = NDArray[np.float32]

_SHRINK = 4  # smooth maps are this much smaller than the thumbnail
_POOLS = (0.15, 0.6)  # the standard deviation of the light's logarithm
_HAZE, _THICKEST = (0.1, 0.6), 0.9


def draw_light(grey: NDArray[np.uint8], look: Look, rng: np.random.Generator) -> Plane:
    """Gains that flatten the daylight, and add pools of light and the look's fall-off."""
    day = cv2.GaussianBlur(_shrunk(grey.astype(np.float32)), (0, 0), 3)
    down, across = ((np.arange(side) + 0.5) * np.pi / side for side in day.shape)
    top, ends, sides, _ = look.light
    log = (top * np.cos(down) + ends * np.cos(2 * down))[:, None] + sides * np.cos(2 * across)
    log += rng.uniform(*_POOLS) * (_clouds(4, day.shape, rng) + 0.6 * _clouds(9, day.shape, rng))
    log -= rng.random() * np.log((day + 12) / 128)
    return stretched(np.exp(log, dtype=np.float32), grey.shape)


def draw_haze(night: Plane, rng: np.random.Generator) -> tuple[Plane, Plane]:
    """The share of the contrast that glare leaves at each place, and the grey that it adds."""
    glow = np.exp(cv2.GaussianBlur(np.log(_shrunk(night) + 2), (0, 0), 1.2)) - 2
    haze = (rng.uniform(*_HAZE) + 0.3 * _clouds(12, glow.shape, rng)).clip(0, _THICKEST)
    return 1 - haze, haze * glow


def stretched(plane: Plane, shape: tuple[int, ...]) -> Plane:
    return np.asarray(cv2.resize(plane, shape[::-1]), np.float32)


def _shrunk(plane: Plane) -> Plane:
    size = [-(-side // _SHRINK) for side in plane.shape[::-1]]
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)


def _clouds(knots: int, shape: tuple[int, ...], rng: np.random.Generator) -> Plane:
    """Smooth noise of about unit size."""
    noise = rng.standard_normal((knots, knots), np.float32)
    return np.asarray(cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
