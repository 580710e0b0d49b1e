"""The verdict on one figure's change, and on several together."""

from collections.abc import Iterable, Sequence
from typing import get_args

from edge.records.raw import Evaluation
from edge.records.results import Change, Metric, Verdict
from edge.tasks.task import Quality, Task

TIMED: tuple[Metric, ...] = ("energy_j_per_image", "throughput_ips")
TOO_LARGE = 0.05  # past the minimum effect: noise does not excuse this
_ACCURACY_LIMIT = 1.96  # standard errors


def verdict_on(worsening: float, least: float, is_significant: bool) -> Verdict:
    if not is_significant or abs(worsening) <= least + 1e-9:
        return "unchanged"
    return "regression" if worsening > 0 else "improvement"


def verdict_of(changes: Sequence[Change], problems: Sequence[str]) -> Verdict:
    return gravest([*(each.verdict for each in changes), "no verdict" if problems else "unchanged"])


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=get_args(Verdict).index, default="no verdict")


def worsening_of(change: Change) -> float:
    return -change.change if change.metric in ("throughput_ips", "accuracy") else change.change


def accuracy_change(
    task: Task, quality: Quality, before: Evaluation, after: Evaluation, least: float
) -> Change:
    change, error = task.quality_change(before, after)
    noise = _ACCURACY_LIMIT * error if change else 0.0
    verdict = verdict_on(-change, least, is_significant=abs(change) > noise)
    figures = {"before": quality.value - change, "after": quality.value, "change": change}
    return Change(metric="accuracy", **figures, noise=noise, verdict=verdict)
