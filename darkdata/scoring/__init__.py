"""Scoring detectors against a dataset's labels, without torch."""

from darkdata.scoring.evaluate import evaluate
from darkdata.scoring.inference import Detector
from darkdata.scoring.scores import Difference, Evaluation, Figures, Scores
from darkdata.scoring.truth import load_truth

__all__ = ["Detector", "Difference", "Evaluation", "Figures", "Scores", "evaluate", "load_truth"]
