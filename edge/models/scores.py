"""Turns a model's output into a class and a confidence."""

import numpy as np

from edge.models.session import Array, Session
from edge.records.model import Model


class Scores:
    def __init__(self, model: Model, session: Session) -> None:
        self._output = session.output
        self._scale = model.output_scale or 1.0
        self._zero_point = model.output_zero_point
        self._logits = model.output_kind == "logits"

    def values(self) -> Array:
        """The output in real units."""
        values: Array = (self._output().ravel().astype(np.float64) - self._zero_point) * self._scale
        return values

    def probabilities(self) -> Array:
        values = self.values()
        if values.size == 1:
            values = np.array([0.0 if self._logits else 1 - values[0], values[0]])
        if not self._logits:
            return values.clip(0, 1)
        values = np.exp(values - values.max())
        values /= values.sum()
        return values

    def best(self) -> tuple[int, float]:
        probabilities = self.probabilities()
        index = int(probabilities.argmax())
        return index, float(probabilities[index])
