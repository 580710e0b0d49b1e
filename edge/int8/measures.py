"""For each task, how far one answer is from another. That takes no labels, and few photos."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edge.frames.stream import Frame
from edge.int8.layer import Array
from edge.tasks.classify.classifier import Classifier
from edge.tasks.detect.agreement import overlaps
from edge.tasks.detect.boxes import Boxes
from edge.tasks.detect.detector import Detector
from edge.tasks.pipeline import Pipeline, Undecoded

_COUNTED_SCORE = 0.1
_MATCHED_SCORE = 0.02  # lower, so that a box is not lost by falling just under the other


class Gap(NamedTuple):
    """Over many photos, the drift is the sum of `moved` ÷ the sum of `total`."""

    moved: float
    total: float = 1.0


class Measure(NamedTuple):
    kind: type[Pipeline]
    answer: Callable[[Any, Frame], Any]  # takes a pipeline of that kind
    gap: Callable[[Any, Any], Gap]  # of an answer from FP32's
    doubt: Callable[[Any], float]  # highest where a small error shows most
    drift_per_loss: float  # the drift allowed for each share of the quality that may be lost


def _probability_moved(got: Array, wanted: Array) -> Gap:
    return Gap(float(np.abs(got - wanted).sum() / 2))


def _boxes_moved(got: Boxes, wanted: Boxes) -> Gap:
    """Both ways, so that a new box counts as a lost one does."""
    return Gap(*np.add(_unmatched(got, wanted), _unmatched(wanted, got)))


def _unmatched(boxes: Boxes, others: Boxes) -> Gap:
    """Each box counts as its score, less what the best match shares of its place and score."""
    boxes = boxes.take(np.flatnonzero(boxes.scores >= _COUNTED_SCORE))
    pairs = boxes.scores[:, None], others.scores
    shared = overlaps(boxes.xywh(), others.xywh()) * np.minimum(*pairs) / np.maximum(*pairs)
    best = (shared * (boxes.classes[:, None] == others.classes)).max(axis=1, initial=0)
    return Gap(float(boxes.scores @ (1 - best)), float(boxes.scores.sum()))


def _raw_outputs(pipeline: Pipeline, frame: Frame) -> list[Any]:
    pipeline.preprocess(frame)
    pipeline.infer()
    return pipeline.output_tensors()


def _values_moved(got: list[Any], wanted: list[Any]) -> Gap:
    return Gap(max(map(_relative_error, got, wanted)))


def _relative_error(got: Any, wanted: Any) -> float:
    """Against the spread of the values, since a large mean would hide an error."""
    if got.shape != wanted.shape:
        return 1.0
    if wanted.dtype.kind != "f":  # such as each pixel's class
        return float(np.mean(got != wanted))
    wanted = wanted.astype(np.float64)
    spread = wanted.std() or np.abs(wanted).max() or 1
    return float(np.sqrt(np.mean((got - wanted) ** 2)) / spread)


MEASURES = {
    "classify": Measure(
        kind=Classifier,
        answer=Classifier.probabilities_of,
        gap=_probability_moved,
        doubt=lambda probabilities: 1 - float(probabilities.max()),
        drift_per_loss=1.5,
    ),
    "detect": Measure(
        kind=Detector,
        answer=lambda detector, frame: detector.detect(frame, _MATCHED_SCORE),
        gap=_boxes_moved,
        doubt=lambda boxes: float(boxes.scores.sum()),
        drift_per_loss=10,
    ),
    "other": Measure(
        kind=Undecoded,
        answer=_raw_outputs,
        gap=_values_moved,
        doubt=lambda _: 0,
        drift_per_loss=10,
    ),
}
