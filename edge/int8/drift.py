"""Runs a trial on the search's photos, and sets its answers beside FP32's."""

from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import InputError
from edge.frames.images import map_ahead
from edge.frames.stream import Frame
from edge.int8.measures import MEASURES
from edge.records.model import Model
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import Copies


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
        if not any(self.measure.gap(answer, answer).total for answer in self._wanted):
            raise InputError(
                f"{reference.file} finds nothing in these photos, so they cannot show what INT8 "
                "loses. Give photos of what it detects."
            )

    def closest_calls(self, count: int) -> "DriftMeter":
        doubts = np.array([self.measure.doubt(answer) for answer in self._wanted])
        chosen = np.argsort(-doubts, kind="stable")[:count]
        frames, answers = ([each[i] for i in chosen] for each in (self._frames, self._wanted))
        return DriftMeter(self._reference, frames, answers)

    def drift(self, path: Path) -> float:
        got = self._answers(variant_of(self._reference, path))
        moved, total = np.sum(list(map(self.measure.gap, got, self._wanted)), axis=0)
        return float(np.nan_to_num(moved / total, nan=1))

    def _answers(self, model: Model) -> list[Any]:
        copies = Copies(self.measure.kind, model, usable_cores(), len(self._frames))

        def answer(frame: Frame) -> Any:
            return copies.use(lambda copy: self.measure.answer(copy, frame))

        return list(map_ahead(answer, self._frames, copies.callers))
