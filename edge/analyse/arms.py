"""A training study's arms, each pooled over the seeds that it was trained with."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge.analyse.statistics import mean_interval
from edge.records.model import Training
from edge.records.results import Document, Interval, Row


@dataclass(frozen=True)
class Arm:
    """One arm as one kind of variant. Intervals are across seeds, not rounds or images."""

    name: str
    rows: list[Row]  # one for each seed
    trainings: list[Training]

    def accuracy(self, field: str) -> Interval | None:
        return _across(getattr(row.accuracy, field) for row in self.rows if row.accuracy)

    def cost(self, field: str) -> Interval | None:
        costs = (getattr(row, field) for row in self.rows if row.status == "ok")
        return _across(cost.value for cost in costs if cost)

    @property
    def training_s(self) -> Interval:
        return mean_interval([training.seconds for training in self.trainings])

    def curve(self, field: str) -> dict[int, Interval]:
        """An EpochScores field by epoch, over the seeds that reached that epoch."""
        by_epoch: dict[int, list[float]] = {}
        for training in self.trainings:
            for scores in training.curves:
                by_epoch.setdefault(scores.epoch, []).append(getattr(scores, field))
        return {epoch: mean_interval(values) for epoch, values in sorted(by_epoch.items())}


def arms_of(document: Document) -> list[Arm]:
    """A model that was trained outside a study is an arm of its own."""
    plan = document.raw.plan
    studies = {model.training.study for model in plan.models if model.training} - {None}
    groups: dict[tuple[object, ...], dict[int, tuple[Row, Training]]] = {}
    for row, variant in zip(document.results, plan.variants, strict=True):
        if training := plan.models[variant.model].training:
            name = training.arm or row.family
            if training.study and len(studies) > 1:
                name = f"{training.study}: {name}"
            seeds = groups.setdefault((name, row.runtime, row.precision, row.threads, row.fps), {})
            seeds.setdefault(training.seed, (row, training))
    return [
        Arm(str(key[0]), [row for row, _ in seeds.values()], [each for _, each in seeds.values()])
        for key, seeds in groups.items()
    ]


def _across(values: Iterable[float]) -> Interval | None:
    found = list(values)
    return mean_interval(found) if found else None
