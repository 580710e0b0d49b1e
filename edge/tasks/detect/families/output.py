"""A detector's output as a table, which stays quantised until the few rows that count are known."""

import math
from collections.abc import Callable

import numpy as np

from edge.records.model import DetectorSpec
from edge.runtimes.session import Array, Session


class Output:
    def __init__(
        self, view: Callable[[], Array], boxes_last: bool, scale: float = 1.0, zero_point: int = 0
    ) -> None:
        self.view = view
        self._boxes_last = boxes_last
        self._scale, self._zero_point = scale, zero_point
        self._is_quantized = (scale, zero_point) != (1, 0)

    def rows(self) -> Array:
        """A view with a row for each box."""
        values = self.view()
        table = values.reshape(values.shape[-2:])
        return table.T if self._boxes_last else table

    def level(self, threshold: float) -> float:
        """The least stored value that stands for this much."""
        if not self._is_quantized:
            return threshold
        return math.ceil(threshold / self._scale + self._zero_point)

    def real(self, stored: Array) -> Array:
        values = stored.astype(np.float32, copy=False)
        return (values - self._zero_point) * self._scale if self._is_quantized else values


def outputs_of(spec: DetectorSpec, session: Session) -> list[Output]:
    quantization = spec.quantization or [(1.0, 0)] * len(session.outputs)
    return [
        Output(view, spec.boxes_last, *each)
        for view, each in zip(session.outputs, quantization, strict=True)
    ]
