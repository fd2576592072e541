"""The tone curve and the colour that take one picture to a look, each within safe bounds."""

from typing import NamedTuple

import cv2
import numpy as np

from darkdata.imaging.codec import Image
from darkdata.recipes.matched.look import SHARES, Look
from darkdata.recipes.matched.sampling import Floats

STEPS = 1024

_SCENE = slice(1, 9)  # of a look's tone: what is brighter than these is lamps
_DIMMEST = 35  # grey levels, for the brightest part of the scene
_HEADROOM = 3
_STEEPEST = 4  # times the slope of a straight curve, so that a clear sky does not band

_SATURATION = (0.4, 1.1)
_ADAPTED = 0.5  # the power of the scene's own colour that is divided out
_WARMTH, _TINT = (-0.5, 0.7), (-0.025, 0.08)
_ORANGE = 0.06  # how much less green a warm light may have


class Curve(NamedTuple):
    levels: Floats
    """(STEPS,) the grey level for each step of light."""
    steps_per_unit: float

    def __call__(self, lit: Floats) -> Floats:
        return self.levels.take((lit * self.steps_per_unit + 0.5).astype(np.intp), mode="clip")


def match_tone(lit: Floats, look: Look, exposure: float) -> Curve:
    """The curve that gives `lit` the look's quantiles, but does not crush it to black."""
    knots = np.sort(lit, axis=None)[(SHARES[_SCENE] * lit.size).astype(np.intp)]
    top = max(float(knots[-1]), 1)
    knots = np.append(0, knots / top)
    tone = np.maximum(exposure * np.array([0, *look.tone[_SCENE]]), _DIMMEST * knots)
    steepest = _STEEPEST * tone[-1] * knots
    tone = steepest + np.minimum.accumulate(tone - steepest)
    beyond = min(_HEADROOM * tone[-1], 300)
    levels = np.interp(np.linspace(0, _HEADROOM, STEPS), [*knots, _HEADROOM], [*tone, beyond])
    return Curve(levels.astype(np.float32), (STEPS - 1) / (_HEADROOM * top))


def draw_colour(
    thumbnail: Image, look: Look, rng: np.random.Generator
) -> tuple[float, Floats, Floats]:
    """The saturation, and in each band the red and the blue gain."""
    warmth, tint = np.array(look.warmth), np.array(look.tint)
    saturation = 0.0
    if not look.monochrome:
        saturation = rng.uniform(*_SATURATION)
        red, _, blue = np.add(cv2.mean(thumbnail)[:3], 1)
        # Only colours between dusk's blue and sodium's orange: a red or purple wash is rare.
        warmth = (warmth - _ADAPTED * saturation * (red - blue) / (red + blue)).clip(*_WARMTH)
        tint = tint.clip(_TINT[0] - _ORANGE * warmth.clip(0), _TINT[1])
    warmth, tint = warmth.clip(-0.9, 0.9), tint.clip(-0.9, 0.9)
    green = (1 + tint) / (1 - tint)
    return saturation, (1 + warmth) / green, (1 - warmth) / green
