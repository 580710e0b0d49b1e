"""Reads a model's outputs as answers about the data's classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.bench.accuracy.class_match import ClassMatch
from edge.frames.stream import Frame
from edge.models.classifier import Classifier

OTHER = -1


class Answer(NamedTuple):
    output: int  # the best one; OTHER if the scores are not numbers
    predicted: int  # the class that owns it, or OTHER
    confidence: float
    scores: NDArray[np.float32]  # for each class, the sum of its outputs' probabilities
    truth_rank: int  # outputs ahead of the true class's best


def probabilities_of(classifier: Classifier, frame: Frame) -> NDArray[np.float64]:
    classifier.preprocess(frame)
    classifier.infer()
    with np.errstate(invalid="ignore"):
        return np.array(classifier.probabilities())


class Reader:
    """Without a match, every answer is OTHER and only its output tells."""

    def __init__(self, class_count: int, match: ClassMatch | None):
        self._outputs = [np.array(outputs) for outputs in match.outputs] if match else []
        self._owners = np.full(class_count, OTHER)
        for index, outputs in enumerate(self._outputs):
            self._owners[outputs] = index

    def answer(self, probabilities: NDArray[np.float64], truth: int | None) -> Answer:
        if not np.isfinite(probabilities).all():
            nothing = np.zeros(len(self._outputs), np.float32)
            return Answer(OTHER, OTHER, 0.0, nothing, max(5, len(probabilities)))
        output = int(probabilities.argmax())
        predicted = int(self._owners[output])
        scores = np.bincount(self._owners + 1, probabilities)[1:].astype(np.float32)
        confidence = probabilities[output] if predicted == OTHER else min(scores[predicted], 1)
        rank = 0 if truth in (None, predicted) else self._rank(probabilities, truth)
        return Answer(output, predicted, round(float(confidence), 6), scores, rank)

    def _rank(self, probabilities: NDArray[np.float64], truth: int) -> int:
        """Of equal scores, which 8-bit outputs often give, the first output wins."""
        outputs = self._outputs[truth]
        best = outputs[probabilities[outputs].argmax()]
        score = probabilities[best]
        return int((probabilities[:best] >= score).sum() + (probabilities[best:] > score).sum())
