"""Turns a model's output into classes and confidences."""

import math

import numpy as np

from edge.records.model import Model
from edge.runtimes.session import Array, Session


class Scores:
    def __init__(self, model: Model, session: Session) -> None:
        self._output = session.output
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
