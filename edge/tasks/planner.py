"""Plans the accuracy pass: a plan for each task among a run's models."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from edge.config.suite import NAMED_SOURCES, Options
from edge.errors import InputError
from edge.records.model import Model
from edge.tasks import TASKS
from edge.tasks.plan import AccuracyPlan

Plan = AccuracyPlan[Any, Any]


class AccuracyPass(NamedTuple):
    plans: list[Plan]  # empty if there is nothing to score

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(path for plan in self.plans for path in plan.paths))

    def notes(self, models: Sequence[Model]) -> list[str]:
        return [note for plan in self.plans for note in plan.notes(models)]

    def plan_of(self, index: int) -> Plan | None:
        return next((it for it in self.plans if index in it.matches or index in it.problems), None)

    def without(self, paths: Collection[Path]) -> "AccuracyPass":
        return AccuracyPass([plan.without(paths) for plan in self.plans]) if paths else self


class Planner:
    """Reads the labelled set once, however many passes it plans."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._sets: dict[type[Plan], Any] = {}

    def labelled_set(self, plan_type: type[Plan]) -> Any:
        assert self._options.data
        if plan_type not in self._sets:
            self._sets[plan_type] = plan_type.read_set(self._options.data, self._options)
        return self._sets[plan_type]

    def plan(self, models: Sequence[Model]) -> AccuracyPass:
        """Data that suits no model is an error. Where it suits some, the others' rows say so."""
        plans: list[Plan] = []
        errors = {}
        for task in dict.fromkeys(model.task for model in models if not model.failure):
            try:
                plans += filter(None, [self._plan(task, models)])
            except InputError as error:
                errors[task] = error
        if errors and not plans:
            raise next(iter(errors.values()))
        problems = {at: str(errors[it.task]) for at, it in enumerate(models) if it.task in errors}
        return AccuracyPass([*plans, AccuracyPlan(problems=problems)] if problems else plans)

    def _plan(self, task: str, models: Sequence[Model]) -> Plan | None:
        if not (plan_type := TASKS[task].plan_type()):
            return None
        # A plan passes over a model that has failed, and the others keep their indices.
        own = [it if it.task == task else replace(it, failure="of another task") for it in models]
        if self._options.data:
            return plan_type.labelled(own, self.labelled_set(plan_type))
        source = self._options.source
        is_a_path = source and source not in NAMED_SOURCES
        return plan_type.unlabelled(own, Path(str(source))) if is_a_path else None


def plan_for(model: Model, options: Options) -> Plan:
    """For one trained classifier or detector, whose index is 0, on `options.data`."""
    return Planner(options).plan([model]).plans[0]
