"""The accuracy pass for models of several tasks, each scored by its own task's plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge.config.suite import Options
from edge.errors import InputError
from edge.frames.detection_set import is_detection_set
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks import TASKS
from edge.tasks.task import AccuracyPlan, Progress


@dataclass
class MixedPlan:
    plans: list[AccuracyPlan]
    problems: dict[int, str]  # by model, where the data does not suit its task
    matches: dict[int, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.matches = {at: match for plan in self.plans for at, match in plan.matches.items()}

    @property
    def image_count(self) -> int:
        return max(plan.image_count for plan in self.plans)

    @property
    def notes(self) -> list[str]:
        return [note for plan in self._updated() for note in plan.notes]

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(path for plan in self.plans for path in plan.paths))

    def without(self, paths: Collection[Path]) -> "MixedPlan":
        return MixedPlan([plan.without(paths) for plan in self._updated()], self.problems)

    def wanted(self, index: int) -> bool:
        return index in self.problems or any(plan.wanted(index) for plan in self.plans)

    def evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool = True
    ) -> tuple[Model, Evaluation]:
        if index in self.problems:
            return model, Evaluation(model=index, problem=self.problems[index])
        plan = next(plan for plan in self._updated() if plan.wanted(index))
        scored = plan.evaluate(index, model, threads, on_progress, may_search)
        self.matches |= plan.matches
        return scored

    def _updated(self) -> list[AccuracyPlan]:
        """The pass writes what it learns to `matches`, and each plan needs its own part of that."""
        for plan in self.plans:
            plan.matches.update({index: self.matches[index] for index in plan.matches})
        return self.plans


def plan_accuracy(models: Sequence[Model], options: Options) -> AccuracyPlan | None:
    """Data that suits no model is an error. Where it suits some, the others' rows say so."""
    tasks = dict.fromkeys(model.task for model in models if not model.failure)
    plans, errors = [], {}
    for task in tasks:
        try:
            if plan := _plan(task, models, options):
                plans.append(plan)
        except InputError as error:
            errors[task] = error
    if not plans:
        for refusal in errors.values():
            raise refusal
        return None
    problems = {
        index: f"No accuracy: {errors[model.task]}"
        for index, model in enumerate(models)
        if model.task in errors
    }
    return MixedPlan(plans, problems) if problems or len(plans) > 1 else plans[0]


def _plan(task: str, models: Sequence[Model], options: Options) -> AccuracyPlan | None:
    if task == "classify" and options.data and is_detection_set(options.data):
        raise InputError(
            f"{options.data} is a set of boxes, for a detector. Give a classifier class folders "
            "or a CSV of file and label, or use --source to time it on these photos."
        )
    # A plan passes over a model that has failed, and the others keep their indices.
    own = [it if it.task == task else replace(it, failure="of another task") for it in models]
    return TASKS[task].plan_accuracy(own, options)
