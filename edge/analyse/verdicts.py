"""Judges a run against earlier ones. `edge compare` and `edge run --check` both end here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_judge
from statistics import fmean, median
from typing import get_args

from msgspec.structs import replace

from edge.analyse import conditions
from edge.analyse.baseline import Key, Result, by_variant, identity, references
from edge.analyse.noise import COSTS, NightNoise, cost, round_noise, unseen_noise
from edge.analyse.statistics import t_quantile
from edge.errors import ExitCode
from edge.records.raw import Evaluation, RawRun
from edge.records.results import (
    Change,
    Comparison,
    Metric,
    Row,
    Summary,
    VariantComparison,
    Verdict,
)
from edge.tasks import TASKS, quality_of
from edge.tasks.task import Task

DEFAULT_MIN_EFFECT = 0.05
DEFAULT_MIN_ACCURACY_EFFECT = 0.01

# In standard errors. A nightly tests every row and metric every night, from few nights' noise.
# benchmarks/nightly_alarms.py gives the false alarms and the catches that follow.
NIGHTLY_LIMIT = 4.5
ONE_OFF_LIMIT = 3.0
_ACCURACY_LIMIT = 1.96

UNMATCHED = ("missing", "new")

EXIT_CODES: dict[Verdict, ExitCode] = {
    "failed": ExitCode.FAILED,
    "missing": ExitCode.FAILED,
    "regression": ExitCode.REGRESSION,
    "no verdict": ExitCode.NO_VERDICT,
    "improvement": ExitCode.OK,
    "unchanged": ExitCode.OK,
    "new": ExitCode.OK,
}


@dataclass(frozen=True)
class Judge:
    load: Callable[[str], RawRun]  # by id, for each image's answer
    min_effect: float | None = None
    min_accuracy_effect: float | None = None
    limit: float = NIGHTLY_LIMIT
    nights: NightNoise = field(default_factory=NightNoise)

    def compare(self, baseline: Sequence[Summary], run: Summary) -> Comparison:
        known = references(baseline)
        seen = {key: Result(run, row) for key, row in by_variant(run.results).items()}
        variants = [self._variant(key, known.get(key, []), now) for key, now in seen.items()]
        variants += [_entry(known[key][0].row, "missing") for key in known if key not in seen]
        pairs = [(known[key][0], now) for key, now in seen.items() if key in known]
        return Comparison(
            run=run.id,
            baseline=[each.id for each in baseline],
            verdict=gravest(variant.verdict for variant in variants),
            variants=variants,
            differences=conditions.differences(baseline[0], run, pairs) if baseline else [],
        )

    def _variant(self, key: Key, before: list[Result], now: Result) -> VariantComparison:
        row = now.row
        if row.status == "failed":
            return _entry(row, "failed", problems=row.problems)
        if not before:
            is_ok = row.status == "ok"
            return _entry(row, "new") if is_ok else _entry(row, "no verdict", problems=row.problems)
        doubts = _doubts(before[0], now)
        judged = [self._cost(key, metric, before, now, bool(doubts)) for metric in COSTS]
        judged.append(self._accuracy(before, now))
        changes = [change for change, _ in judged if change]
        problems = list(dict.fromkeys(doubts + [text for _, texts in judged for text in texts]))
        verdicts = [change.verdict for change in changes]
        if row.at_chance and any(result.row.accuracy for result in before):
            verdicts.append("regression")
        verdict = gravest([*verdicts, "no verdict" if problems else "unchanged"])
        return _entry(row, verdict, changes, problems)

    def _cost(
        self, key: Key, metric: Metric, before: list[Result], now: Result, in_doubt: bool
    ) -> tuple[Change | None, list[str]]:
        values = [figure.value for _, row in before if (figure := cost(row, metric))]
        figure = cost(now.row, metric)
        is_energy = metric == "energy_j_per_image"
        if not (values and figure) or (
            is_energy and conditions.power_mismatch(before[0].run, now.run)
        ):
            return None, []
        # The median, so that one odd night in the baseline moves nothing.
        level = median(values)
        ratio = figure.value / level
        noise = self._noise(key, metric, [row for _, row in before], now)
        worsening = 1 - ratio if metric == "throughput_ips" else ratio - 1
        least = DEFAULT_MIN_EFFECT if self.min_effect is None else self.min_effect
        verdict = _verdict(worsening, least, is_significant=abs(math.log(ratio)) > noise)
        causes = conditions.allowances(before, now, metric) if verdict == "regression" else {}
        is_explained = bool(causes) and worsening - sum(causes.values()) <= least
        if is_explained or (in_doubt and metric != "peak_rss_mb"):
            verdict = "no verdict"
        change = Change(
            metric=metric,
            before=level,
            after=figure.value,
            change=ratio - 1,
            noise=abs(math.expm1(math.copysign(min(noise, 10), ratio - 1))),
            verdict=verdict,
        )
        return change, list(causes) if is_explained and not in_doubt else []

    def _noise(self, key: Key, metric: Metric, before: list[Row], now: Result) -> float:
        """The largest logarithm of a ratio that is not significant."""
        night = self.nights.of(key, metric)
        if not self.nights.is_settled(key, metric):
            peers = [row for row in now.run.results if row.fps == now.row.fps]
            night = max(night, *(unseen_noise(r, metric) for r in ([*before, now.row], peers)))
        # A night's noise includes its rounds', so the larger of the two stands for both.
        old, new = (
            max(night**2, fmean(round_noise(row, metric) ** 2 for row in rows))
            for rows in (before, [now.row])
        )
        degrees = sum(row.rounds - 1 for row in [*before, now.row])
        limit = max(self.limit, t_quantile(degrees)) if degrees > 1 else self.limit
        return limit * math.sqrt(new + old / len(before))

    def _accuracy(self, before: list[Result], now: Result) -> tuple[Change | None, list[str]]:
        first = next((result for result in before if quality_of(result.row)), None)
        if first is None or (old := quality_of(first.row)) is None:
            return None, []
        if quality_of(now.row) is None:
            return None, now.row.problems or ["accuracy was not taken this time: give --data"]
        task, answers = self._answers(now)
        least = self.min_accuracy_effect
        return accuracy_change(task, old.value, self._answers(first)[1], answers, least), []

    def _answers(self, result: Result) -> tuple[Task, Evaluation]:
        raw = self.load(result.run.id)
        model = raw.plan.variants[result.run.results.index(result.row)].model
        answers = next(each for each in raw.evaluations if each.model == model)
        return TASKS[raw.plan.models[model].task], answers


def accuracy_change(
    task: Task, level: float, before: Evaluation, after: Evaluation, least: float | None
) -> Change:
    change, standard_error = task.quality_change(before, after)
    noise = _ACCURACY_LIMIT * standard_error if change else 0.0
    least = DEFAULT_MIN_ACCURACY_EFFECT if least is None else least
    verdict = _verdict(-change, least, is_significant=abs(change) > noise)
    figures = {"before": level, "after": level + change, "change": change}
    return Change(metric="accuracy", **figures, noise=noise, verdict=verdict)


def compare_two(judge: Judge, before: Summary, after: Summary) -> Comparison:
    """Two runs that a person chose, which need not hold the same variants."""
    comparison = replace_judge(judge, limit=ONE_OFF_LIMIT).compare([before], after)
    shared = [each.verdict for each in comparison.variants if each.verdict not in UNMATCHED]
    return replace(comparison, verdict=gravest(shared))


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=get_args(Verdict).index, default="no verdict")


def _verdict(worsening: float, least: float, is_significant: bool) -> Verdict:
    if not is_significant or abs(worsening) <= least + 1e-9:
        return "unchanged"
    return "regression" if worsening > 0 else "improvement"


def _doubts(before: Result, now: Result) -> list[str]:
    """Why speed and energy cannot be judged."""
    doubts = [] if now.row.status == "ok" else list(now.row.problems)
    if before.row.status != "ok":
        doubts += [f"in the earlier run, {problem}" for problem in before.row.problems]
    if mismatch := conditions.power_mismatch(before.run, now.run):
        doubts.append(mismatch)
    if conditions.method_moves(before, now):
        doubts.append("the runs were measured by different methods, and the change moves this row")
    films = {result.run.conditions.frames == "camera" for result in (before, now)}
    if now.row.fps is not None and len(films) > 1:
        doubts.append("only one of the streams came from the camera: name one with --source")
    return doubts


def _entry(
    row: Row, verdict: Verdict, changes: Sequence[Change] = (), problems: Sequence[str] = ()
) -> VariantComparison:
    return VariantComparison(
        **identity(row),
        verdict=verdict,
        changes=list(changes),
        problems=list(problems),
    )
