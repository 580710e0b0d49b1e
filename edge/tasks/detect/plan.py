"""The labelled set that detectors are scored on, and the ways that their classes may match it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from edge.config.suite import Options
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.detect.classes import ClassMap, class_maps, with_class_map
from edge.tasks.detect.sets import load_box_set
from edge.tasks.detect.sets.box_set import BoxSet
from edge.tasks.plan import AccuracyPlan, Progress


class DetectPlan(AccuracyPlan[BoxSet, list[ClassMap]]):
    @classmethod
    def read_set(cls, path: Path, options: Options) -> BoxSet:
        data = load_box_set(path)
        return with_class_map(data, options.classes) if options.classes else data

    @classmethod
    def labelled(cls, models: Sequence[Model], data: BoxSet) -> Self:
        plan = cls(root=data.root, files=data.files, data=data)
        return plan._matched(models, lambda model: class_maps(model, data))

    def notes(self, models: Sequence[Model]) -> list[str]:
        return self.data.notes if self.data else []

    def _evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool
    ) -> tuple[Model, Evaluation]:
        from edge.tasks.detect.evaluate import evaluate  # only a worker loads OpenCV

        return evaluate(self, index, model, threads, on_progress, may_search)

    @staticmethod
    def _can_answer(model: Model) -> bool:
        assert model.detector
        return set(model.detector.unsettled) <= {"channel order", "resize"}

    @staticmethod
    def _only(data: BoxSet, images: list[int]) -> BoxSet:
        return data.only(images)
