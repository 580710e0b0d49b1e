"""The figures that two published studies report, taken from our own windows.

Study A (Zhang et al.) tabulates clothing classifiers on a Pi 5, and takes J/img to be 5 W times
the latency. Study B (Pintea) scores mobile networks by confidence, CPU load and run time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from edge.analyse.statistics import mean_interval
from edge.records.model import Training
from edge.records.raw import Plan
from edge.records.results import Document, Interval, Row, StudyFigures

ASSUMED_POWER_W = 5.0


def study_figures(row: Row, plan: Plan) -> StudyFigures | None:
    """None for a stream, as both studies ran flat out, and for a row with no timings."""
    if row.fps is not None or not row.latency_ms or not row.cpu_percent:
        return None
    latency_s = row.latency_ms.mean / 1000
    cpu_percent = row.cpu_percent / plan.machine.cores
    confidence = _mean_confidence_percent(row)
    peak_flops = (plan.profile.peak_gflops or 0) * 1e9
    return StudyFigures(
        gflops=None if row.macs is None else 2 * row.macs / 1e9,
        seconds_per_image=latency_s,
        assumed_energy_j=ASSUMED_POWER_W * latency_s,
        board_cpu_percent=cpu_percent,
        normalised_cpu=cpu_percent * latency_s,
        # Study B counts a multiply-add as one operation, and one image a second.
        expected_cpu_percent=100 * row.macs / peak_flops if row.macs and peak_flops else None,
        mean_confidence_percent=confidence,
        eff_score=None if confidence is None else confidence / (cpu_percent * row.latency_ms.mean),
    )


def _mean_confidence_percent(row: Row) -> float | None:
    classes = row.accuracy.per_class if row.accuracy else []
    confidences = [scores.mean_confidence for scores in classes if scores.support]
    return 100 * fmean(confidences) if confidences else None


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
            kind = (name, row.runtime, row.precision, row.arithmetic, row.threads, row.fps)
            seeds = groups.setdefault(kind, {})
            seeds.setdefault(training.seed, (row, training))
    return [
        Arm(str(key[0]), [row for row, _ in seeds.values()], [each for _, each in seeds.values()])
        for key, seeds in groups.items()
    ]


def _across(values: Iterable[float]) -> Interval | None:
    found = list(values)
    return mean_interval(found) if found else None
