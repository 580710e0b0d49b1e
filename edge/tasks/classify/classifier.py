"""Turns a classifier's output into classes and confidences."""

import math
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.errors import InputError
from edge.records.model import Model
from edge.runtimes.session import Array, Session
from edge.tasks.answers import Prediction
from edge.tasks.other import as_other
from edge.tasks.pipeline import Pipeline


class Classifier(Pipeline):
    def __init__(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> None:
        super().__init__(model, threads, spinning, is_guest)
        self.scores = Scores(model, self._session)
        self.decode = self.scores.best

    def probed_model(self) -> Model:
        if np.squeeze(self._session.outputs[0]()).ndim > 1:  # its graph did not give the shape
            return as_other(self.model)
        model, values = self.model, self.scores.values()
        if _sum_to_one(values, model.output_scale):
            model = replace(model, output_kind="probabilities")
        return _with_class_count(model, max(2, values.size))

    def summary(self, answer: tuple[int, float]) -> tuple[str, float]:
        return self.label(answer[0]), answer[1]

    def probabilities_of(self, frame: Array) -> Array:
        self.preprocess(frame)
        self.infer()
        return self.scores.probabilities()

    def classify(self, frame: Array, top: int) -> list[Prediction]:
        """Best first. Of classes that tie the lower index leads, as it does in `decode`."""
        self.preprocess(frame)
        self.infer()
        index, confidence = self.decode()
        if not math.isfinite(confidence):
            raise InputError(
                f"the scores of {self.model.file} are not numbers. "
                "Check --normalize, or export it in FP32."
            )
        best = [Prediction(index, self.label(index), confidence)]
        if top == 1:
            return best
        # `decode` works in single precision, so a class that ties could seem to be ahead.
        probabilities = np.minimum(self.scores.probabilities(), confidence)
        order = np.argsort(-probabilities, kind="stable")
        others = order[order != index][: top - 1].tolist()
        return best + [Prediction(i, self.label(i), float(probabilities[i])) for i in others]


class Scores:
    def __init__(self, model: Model, session: Session) -> None:
        self._output = session.outputs[0]
        self._scale = model.output_scale or 1.0
        self._zero_point = model.output_zero_point
        self._are_logits = model.output_kind == "logits"
        self._terms = np.empty(model.class_count, np.float32)

    def best(self) -> tuple[int, float]:
        """The top of `probabilities`, without working out the rest."""
        scores = self._output().ravel()
        if scores.size == 1:
            return self._best_of_two(scores.item())
        index = int(scores.argmax())
        top = scores.item(index)
        if not self._are_logits:
            return index, min(max((top - self._zero_point) * self._scale, 0.0), 1.0)
        if not math.isfinite(top):
            return index, math.nan
        terms = np.subtract(scores, top, self._terms, dtype=np.float32)
        if self._scale != 1:
            np.multiply(terms, self._scale, terms)
        return index, 1 / float(np.exp(terms, terms).sum())

    def probabilities(self) -> Array:
        values = self.values()
        if values.size == 1:
            values = np.array([0.0 if self._are_logits else 1 - values[0], values[0]])
        if not self._are_logits:
            np.clip(values, 0, 1, values)
            return values
        with np.errstate(invalid="ignore"):  # an output that overflowed gives NaN
            np.exp(values - values.max(), values)
        values /= values.sum()
        return values

    def values(self) -> Array:
        """The output in real units, before any softmax."""
        values: Array = (self._output().ravel().astype(np.float64) - self._zero_point) * self._scale
        return values

    def _best_of_two(self, score: float) -> tuple[int, float]:
        second = (score - self._zero_point) * self._scale
        if self._are_logits:
            second = (1 + math.tanh(second / 2)) / 2
        return (1, min(second, 1.0)) if second > 0.5 else (0, min(1 - second, 1.0))


def _sum_to_one(scores: Array, step: float | None) -> bool:
    """True of a softmax that the exporter spelt out in other operators."""
    in_range = scores.size > 1 and scores.min() >= 0 and scores.max() <= 1
    return bool(in_range and abs(scores.sum() - 1) < (0.05 if step else 0.005))


def _with_class_count(model: Model, count: int) -> Model:
    if model.class_count == count:
        return model
    if model.class_count:
        raise InputError(
            f"{model.file} declares {model.class_count} classes but gives {count} scores. "
            "Export it again."
        )
    from edge.models.label_choice import require_fit  # its parsers would count as a worker's memory

    source = model.origins.get("labels", "")
    labels = model.labels and require_fit(model.labels, source, Path(model.file), count)
    return replace(model, class_count=count, labels=labels)
