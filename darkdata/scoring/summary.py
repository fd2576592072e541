"""One model's scores: overall, by class, by size and by kind of image."""

from collections.abc import Sequence

import msgspec
import numpy as np

from darkdata.dataset.detections import Detections
from darkdata.dataset.model import Dataset
from darkdata.scoring import metrics
from darkdata.scoring.inference import Detector
from darkdata.scoring.matching import Matcher, Matches
from darkdata.scoring.protocols import AT_50, AT_75, SIZES, Floats, Protocol
from darkdata.scoring.scores import Figures, Scores
from darkdata.scoring.slices import Slices


def headline(ap: Floats) -> dict[str, Floats]:
    """The three kinds of AP, from a table with the thresholds on its first axis."""
    return {"map": ap.mean(0), "map50": ap[AT_50], "map75": ap[AT_75]}


def score(
    name: str,
    detector: Detector | None,
    found: Detections,
    dataset: Dataset,
    slices: Slices,
    protocol: Protocol,
    engine: str | None,
) -> tuple[Scores, list[Matches]]:
    """The scores of `found`, and the matches of each class that they come from."""
    match = Matcher(found, dataset.boxes, len(dataset.classes), protocol)
    whole, *by_size = matches = [match(), *map(match, SIZES.values())]
    if engine == "pycocotools":
        from darkdata.scoring.reference import reference_tables

        ap, recalls = reference_tables(dataset, found)
    else:
        ap = np.array([metrics.average_precisions(m, protocol) for m in matches])
        recalls = metrics.average_recalls(whole) if protocol.most else {}
    conf = metrics.best_cut(whole, protocol)

    def figures(classes: Sequence[Matches], ap: Floats, images: int | None = None) -> Figures:
        present = [m for m in classes if len(m.objects)]
        objects = np.concatenate([m.objects for m in present])
        precision, recall = np.hstack(
            [metrics.at_cuts(m, np.array([conf]), protocol) for m in present]
        )
        missed = [metrics.miss_rate(m, images or len(dataset)) for m in present]
        return Figures(
            images=images or len(np.unique(objects)),
            objects=len(objects),
            **{key: float(value) for key, value in headline(np.nanmean(ap, 0)).items()},
            precision=float(precision.mean()),
            recall=float(recall.mean()),
            f1=float(metrics.f1_score(precision, recall).mean()),
            miss_rate=float(np.mean(missed)),
        )

    by_slice: dict[str, dict[str, Figures]] = {}
    for kind, parts in slices.items():
        for label, images in parts.items():
            part = [metrics.on_images(m, images) for m in whole]
            if _has_objects(part):
                own_ap = metrics.average_precisions(part, protocol)
                by_slice.setdefault(kind, {})[label] = figures(part, own_ap, int(images.sum()))

    present = {name: c for c, name in enumerate(dataset.classes) if len(whole[c].objects)}
    sized = zip(SIZES, by_size, ap[1:], strict=True)
    scores = Scores(
        **msgspec.structs.asdict(figures(whole, ap[0], len(dataset))),
        name=name,
        params=detector.params if detector else None,
        gflops=detector.gflops if detector else None,
        conf=conf,
        average_recall=recalls,
        classes={name: figures([whole[c]], ap[0, [c]]) for name, c in present.items()},
        sizes={size: figures(part, table) for size, part, table in sized if _has_objects(part)},
        slices=by_slice,
        curves={n: metrics.precision_curve(whole[c]).round(5).tolist() for n, c in present.items()},
    )
    return scores, whole


def overall(found: Detections, dataset: Dataset, protocol: Protocol, engine: str | None) -> Figures:
    scores, _ = score("", None, found, dataset, {}, protocol, engine)
    return Figures(**{key: getattr(scores, key) for key in Figures.__struct_fields__})


def _has_objects(classes: Sequence[Matches]) -> bool:
    return any(len(matches.objects) for matches in classes)
