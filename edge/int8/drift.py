"""How far a trial's answers are from FP32's. That takes no labels, and few photos."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.frames.stream import Frame
from edge.int8.layer import Array
from edge.records.model import Model
from edge.tasks import TASKS
from edge.tasks.inspect import inspect_model

_COPIED_BYTES = 100e6  # of all the copies of a model that share the photos


class Measure(NamedTuple):
    answer: Callable[[Any, Frame], Any]  # takes the task's pipeline
    distance: Callable[[Any, Any], float]  # of an answer from FP32's, about 0 to 1
    doubt: Callable[[Any], float]  # highest where a small error shows most
    drift_per_loss: float  # the drift that costs 1% of the quality, in %


def _probability_moved(got: Array, wanted: Array) -> float:
    return float(np.abs(got - wanted).sum() / 2)


MEASURES = {
    "classify": Measure(
        answer=lambda classifier, frame: classifier.probabilities_of(frame),
        distance=_probability_moved,
        doubt=lambda probabilities: 1 - float(probabilities.max()),
        drift_per_loss=1.5,
    ),
}


def variant_of(reference: Model, path: Path) -> Model:
    """The file at `path`, fed and read as `reference` is."""
    size = (reference.input.width, reference.input.height)
    own = inspect_model(ModelFile(path, reference.name, reference.family), Options(size=size))
    return replace(
        reference,
        file=own.file,
        size_bytes=own.size_bytes,
        precision=own.precision,
        input=own.input,
    )


class DriftMeter:
    """Holds photos at the input's size, and FP32's answers to them."""

    def __init__(self, reference: Model, frames: list[Frame], answers: list[Any] | None = None):
        self._reference = replace(reference, resize="stretch")
        self._frames = frames
        self.measure = MEASURES[reference.task]
        self._wanted = answers or self._answers(self._reference)

    def closest_calls(self, count: int) -> "DriftMeter":
        doubts = np.array([self.measure.doubt(answer) for answer in self._wanted])
        chosen = np.argsort(-doubts, kind="stable")[:count]
        frames, answers = ([each[i] for i in chosen] for each in (self._frames, self._wanted))
        return DriftMeter(self._reference, frames, answers)

    def drift(self, path: Path) -> float:
        got = self._answers(variant_of(self._reference, path))
        drift = np.mean(list(map(self.measure.distance, got, self._wanted)))
        return float(np.nan_to_num(drift, nan=1))

    def _answers(self, model: Model) -> list[Any]:
        """A copy of the model on each core is faster than one on all the cores."""
        cores, frames = usable_cores(), self._frames
        copies = max(1, min(cores, len(frames), int(_COPIED_BYTES / model.size_bytes)))
        load = TASKS[model.task].pipeline
        pipelines = [load(model, cores // copies) for _ in range(copies)]

        def answer_share(share: int) -> list[Any]:
            return [self.measure.answer(pipelines[share], frame) for frame in frames[share::copies]]

        with ThreadPoolExecutor(copies) as pool:
            shares = list(pool.map(answer_share, range(copies)))
        return [shares[at % copies][at // copies] for at in range(len(frames))]
