"""What an evaluation gives. Every score is a fraction."""

from typing import Any

import msgspec
from msgspec import Struct

from darkdata.findings import Finding
from darkdata.scoring.protocols import PROTOCOLS


class Figures(Struct, frozen=True, kw_only=True):
    """The scores on some objects. With several classes, each is the mean over those present."""

    images: int
    """How many images there are or, for a class or a size, how many hold such an object."""
    objects: int
    map: float
    """AP averaged over the IoU thresholds 0.50, 0.55, ... 0.95."""
    map50: float
    map75: float
    precision: float
    """Like `recall` and `f1`: at IoU 0.5, counting detections that score `Scores.conf` or more."""
    recall: float
    f1: float
    miss_rate: float
    """The log-average miss rate. Lower is better."""


class Scores(Figures, frozen=True, kw_only=True):
    """One model's figures, as a whole and in parts. A part with no objects is left out."""

    name: str
    params: int | None
    gflops: float | None
    conf: float
    """The score cut that gives the best mean F1."""
    average_recall: dict[str, float]
    """COCO's AR, by the number of detections allowed. Empty under other protocols."""
    classes: dict[str, Figures]
    sizes: dict[str, Figures]
    slices: dict[str, dict[str, Figures]]
    """By tag, `brightness` and `origin`, as far as the dataset tells."""
    curves: dict[str, list[float]]
    """Each class's precision at IoU 0.5, at the recalls 0, 0.01, ... 1."""
    darkness: dict[str, Figures] = {}
    """By the share of their light that the images were left with."""


class Difference(Struct, frozen=True):
    """A model's `metric` less the baseline's, with its 95% paired bootstrap interval."""

    name: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    draws: int
    resampled: str
    """`images` or `scenes`."""


class Evaluation(Struct, frozen=True):
    split: str
    protocol: str
    engine: str | None
    """What computed AP under the COCO protocol."""
    results: list[Scores]
    differences: list[Difference]
    """Of each later model against the first."""
    findings: list[Finding]
    seeds: list[list[str]] = []
    """The names of each set of results whose runs differ only in their seed."""

    @property
    def caption(self) -> str:
        """The split and the protocol, to print beside any figure."""
        split = "all images" if self.split == "all" else f"{self.split} split"
        return f"{split}, {PROTOCOLS[self.protocol].title} protocol"

    @property
    def map(self) -> float:
        """The first model's, as are `map50` and `map75`."""
        return self.results[0].map

    @property
    def map50(self) -> float:
        return self.results[0].map50

    @property
    def map75(self) -> float:
        return self.results[0].map75

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: everything, led by the first model's overall figures."""
        first = {key: getattr(self.results[0], key) for key in Figures.__struct_fields__}
        return first | dict(msgspec.to_builtins(self))
