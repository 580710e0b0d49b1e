"""The labelled set that classifiers are scored on, and how their classes match it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from edge.config.suite import Options
from edge.errors import InputError
from edge.frames.detection_set import is_detection_set
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.classify.labelled import LabelledSet, load_labelled_set
from edge.tasks.classify.matching import ClassMatch, match_classes
from edge.tasks.plan import AccuracyPlan, Progress
from edge.wording import some_of


class ClassifyPlan(AccuracyPlan[LabelledSet, ClassMatch]):
    @classmethod
    def read_set(cls, path: Path, options: Options) -> LabelledSet:
        if is_detection_set(path):
            raise InputError(
                f"{path} is a set of boxes, for a detector. Give a classifier class folders "
                "or a CSV of file and label, or use --source to time it on these photos."
            )
        return load_labelled_set(path, options.classes)

    @classmethod
    def labelled(cls, models: Sequence[Model], data: LabelledSet) -> Self:
        plan = cls(root=data.root, files=data.files, data=data)
        return plan._matched(models, lambda model: match_classes(model, data))

    def notes(self, models: Sequence[Model]) -> list[str]:
        """Each is said once, after the names of all the models that it concerns."""
        if not self.data:
            return []
        noted: dict[str, dict[str, None]] = defaultdict(dict)
        for index, model in enumerate(models):
            match = self.matches.get(index)
            untrained = ["untrained, so there is no accuracy."] if model.untrained else []
            for note in match.notes if match else untrained:
                noted[note][model.name] = None
        notes = [f"{some_of(list(names), 3)}: {note}" for note, names in noted.items()]
        return [*self.data.notes, *notes]

    def _evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool
    ) -> tuple[Model, Evaluation]:
        from edge.tasks.classify.evaluate import evaluate  # only a worker loads OpenCV

        return evaluate(self, index, model, threads, on_progress, may_search)

    @staticmethod
    def _can_answer(model: Model) -> bool:
        return model.normalization is not None

    @staticmethod
    def _only(data: LabelledSet, images: list[int]) -> LabelledSet:
        return data.only(images)
