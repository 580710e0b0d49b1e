"""How closely an INT8 file follows its FP32 file on a set of photos."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.frames.stream import Frame
from edge.records.model import Model
from edge.tasks.classify.classifier import Classifier
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import probe
from edge.workshop.int8.graph import Array


@dataclass(frozen=True)
class Score:
    right: NDArray[np.bool_]  # for each photo; without labels, right is what FP32 answered
    reference_right: NDArray[np.bool_]
    agreement: float
    drift: float  # the share of probability that moved to other classes
    regret: float  # the accuracy that FP32, by its own confidence, expects the changes to lose
    is_int8: bool = True  # as `edge run` would list it

    @property
    def kept(self) -> float:
        return float(self.right.sum() / max(self.reference_right.sum(), 1))


class Exam:
    """Photos at the input's size, with the outputs that count as right for each, if known."""

    def __init__(self, reference: Model, frames: list[Frame], answers: list[list[int]] | None):
        self._model = replace(reference, resize="stretch")
        self._frames = frames
        self._reference = _probabilities(self._model, frames)
        self._answers = answers or [[best] for best in self._reference.argmax(1)]
        self.labelled = bool(answers)

    def closest_calls(self, count: int) -> "Exam":
        """The photos that FP32 is least sure of, where a small error shows most."""
        chosen = self._reference.max(1).argsort()[:count]
        return Exam(self._model, [self._frames[index] for index in chosen], None)

    def score(self, path: Path) -> Score:
        size = (self._model.input.width, self._model.input.height)
        model = inspect_model(ModelFile(path, "", ""), Options(size=size))
        model = replace(probe(model), normalization=self._model.normalization, resize="stretch")
        got = _probabilities(replace(model, output_kind=self._model.output_kind), self._frames)
        best, reference_best = got.argmax(1), self._reference.argmax(1)
        rows = np.arange(len(got))
        return Score(
            right=self._right(best),
            reference_right=self._right(reference_best),
            agreement=float((best == reference_best).mean()),
            drift=float(np.abs(got - self._reference).sum(1).mean() / 2),
            regret=float((self._reference.max(1) - self._reference[rows, best]).mean()),
            is_int8=model.precision == "int8",
        )

    def _right(self, best: NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.array([one in allowed for one, allowed in zip(best, self._answers, strict=True)])


def _probabilities(model: Model, frames: list[Frame]) -> Array:
    classifier = Classifier(model, threads=1)
    return np.array([classifier.probabilities_of(frame) for frame in frames])
