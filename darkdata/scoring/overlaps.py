"""The detections and objects that overlap, found without comparing all with all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darkdata.dataset.detections import Detections
from darkdata.dataset.geometry import to_xywh
from darkdata.dataset.model import Boxes
from darkdata.scoring.protocols import THRESHOLDS, Floats, Ints

_PAIRS_AT_ONCE = 200_000
_STRIPS, _COLUMNS = 2**12, 2**20


class Pairs(NamedTuple):
    """Each detection and object that overlap by at least a half, in order of the detections."""

    found: Ints
    truth: Ints
    overlap: Floats


def find_pairs(
    found: Detections, truth: Boxes, found_key: Ints, truth_key: Ints, extra_pixel: int = 0
) -> Pairs:
    """Compare the boxes with equal keys. Overlap is IoU, or for a crowd the share inside it."""
    grow = np.array([0, 0, extra_pixel, extra_pixel])
    ours, theirs = (found.xywh + grow).T, (to_xywh(truth.xyxy) + grow).T
    parts = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for i, j in _centred_in(ours, theirs, found_key, truth_key) if len(truth) else ():
        a, b = ours[:, i], theirs[:, j]
        sides = np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])
        shared, own = sides.clip(0).prod(0), a[2] * a[3]
        union = np.where(truth.crowd[j], own, own + b[2] * b[3] - shared)
        overlap = np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)
        close = overlap >= THRESHOLDS[0]
        parts.append((i[close], j[close], overlap[close]))
    i, j, overlap = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(i * len(truth) + j)
    return Pairs(i[order], j[order], overlap[order])


def _centred_in(
    ours: Floats, theirs: Floats, our_key: Ints, their_key: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs, with all whose first box has its centre in the second. Both are (4, N).

    Any box that lies half within another does. The centres are sorted into strips as high as the
    mean object, so that an object asks for one range of x in each of a few strips.
    """
    keys, group = np.unique(their_key, return_inverse=True)
    heights = np.bincount(group, np.abs(theirs[3]) + 2) / np.bincount(group)

    def strip(y: Floats, group: Ints) -> Ints:
        return np.asarray(group * _STRIPS + (y / heights[group]).clip(0, _STRIPS - 1).astype(int))

    def cell(strips: Ints, x: Floats) -> Ints:
        return np.asarray(strips * _COLUMNS + x.clip(0, _COLUMNS - 1).astype(int))

    own_group = np.searchsorted(keys, our_key).clip(max=len(keys) - 1)
    known = np.flatnonzero(keys[own_group] == our_key)
    x, y = ours[:2, known] + ours[2:, known] / 2
    cells = cell(strip(y, own_group[known]), x)
    order = np.argsort(cells)
    known, cells = known[order], cells[order]

    (left, top), (right, bottom) = theirs[:2] - 1, theirs[:2] + theirs[2:] + 1
    first = strip(top, group)
    owner = np.arange(len(group)).repeat((strip(bottom, group) - first + 1).clip(0))
    strips = first[owner] + rank_among_equals(owner)
    starts = np.searchsorted(cells, cell(strips, left[owner]))
    counts = (np.searchsorted(cells, cell(strips, right[owner]), "right") - starts).clip(0)
    cuts = np.searchsorted(counts.cumsum(), range(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for some in np.split(np.arange(len(owner)), cuts):
        asked = some.repeat(counts[some])
        yield known[starts[asked] + rank_among_equals(asked)], owner[asked]


def rank_among_equals(ascending: Ints) -> Ints:
    position = np.arange(len(ascending))
    return position - np.maximum.accumulate(position * (np.diff(ascending, prepend=-1) != 0))
