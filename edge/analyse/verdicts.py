"""Judges a run against earlier ones. `edge compare` and `edge run --check` both end here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_judge
from statistics import fmean, median

from msgspec.structs import astuple, replace

from edge.analyse import conditions
from edge.analyse.baseline import Key, Result, by_variant, identity, is_same_model, references
from edge.analyse.changes import (
    TOO_LARGE,
    accuracy_change,
    gravest,
    verdict_of,
    verdict_on,
    worsening_of,
)
from edge.analyse.control import Slowdown
from edge.analyse.noise import COSTS, NightNoise, cost, round_noise, unseen_noise
from edge.analyse.statistics import t_quantile
from edge.errors import ExitCode
from edge.records.doubts import SHARED, Claim, Kind
from edge.records.model import Model
from edge.records.raw import Evaluation, Limits, RawRun
from edge.records.results import (
    Change,
    Comparison,
    Interval,
    Metric,
    Row,
    Summary,
    VariantComparison,
    Verdict,
)
from edge.tasks import TASKS, quality_of

# In standard errors. A nightly tests every row and metric every night, from few nights' noise.
# benchmarks/nightly_alarms.py gives the false alarms and the catches that follow.
NIGHTLY_LIMIT = 4.5
ONE_OFF_LIMIT = 3.0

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
    limits: Limits = field(default_factory=Limits)
    limit: float = NIGHTLY_LIMIT
    nights: NightNoise = field(default_factory=NightNoise)
    recent: Sequence[Summary] = ()  # the judged runs under this baseline, oldest first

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
        if before and (was := before[0].row).preprocessing and was.task != row.task:
            problem = f"its task was {was.task} and is now {row.task}: give it another name"
            return _entry(row, "no verdict", problems=[problem])
        entry = (
            self._by_pairs(key, before, now) if row.against else self._by_nights(key, before, now)
        )
        if row.at_chance and any(quality_of(result.row) for result in before):
            entry = replace(entry, verdict="regression")
        return self._while_alarmed(key, row, self._held_to_the_floor(row, entry))

    def _by_nights(self, key: Key, before: list[Result], now: Result) -> VariantComparison:
        row = now.row
        if not before:
            is_ok = row.status == "ok"
            return _entry(row, "new") if is_ok else _entry(row, "no verdict", problems=row.problems)
        entry = self._by_costs(key, before, now)
        accuracy, problems = self._accuracy(before, now)
        changes = [*entry.changes, *filter(None, [accuracy])]
        return replace(_judged(row, changes, entry.problems + problems), cause=entry.cause)

    def _by_costs(self, key: Key, before: list[Result], now: Result) -> VariantComparison:
        doubts = conditions.why_incomparable(before[0], now)
        judged = [self._cost(key, metric, before, now, bool(doubts)) for metric in COSTS]
        changes = [change for change, _ in judged if change]
        problems = doubts + [text for _, texts in judged for text in texts]
        entry = _judged(now.row, changes, problems)
        if problems:
            return entry
        slowdown = Slowdown(key, before, now, self.recent, self.limits.min_effect, self.limit)
        return self._unless_too_large(before, now, slowdown.explain(entry))

    def _by_pairs(self, key: Key, before: list[Result], now: Result) -> VariantComparison:
        row, against = now.row, now.row.against
        assert against
        if not before:  # a gate, whose row is invalid only for what does not fall on both sides
            return _judged(row, against.changes, [*row.problems, *against.problems])
        accuracy, problems = self._accuracy(before, now)
        problems += [d.text for d in row.doubts if d.kind is Kind.AT_CHANCE]
        entry = _judged(
            row, [*against.changes, *filter(None, [accuracy])], [*against.problems, *problems]
        )
        # Both files ran on tonight's software and board, so only the nights can judge those.
        rest = self._by_costs(key, before, Result(now.run, _as_the_old_file(row, before[0].row)))
        is_only_busy = conditions.is_same_setup(before[0].run, now.run) and all(
            doubt.kind in SHARED or not doubt.blocks(Claim.COST) for doubt in row.doubts
        )
        if entry.verdict == "regression" or (rest.verdict == "no verdict" and is_only_busy):
            return entry
        return rest if rest.verdict in ("regression", "no verdict") else entry

    def _unless_too_large(
        self, before: list[Result], now: Result, entry: VariantComparison
    ) -> VariantComparison:
        """Noise that could hide a large change is no evidence for a pass."""
        most = self.limits.min_effect + (TOO_LARGE if is_same_model(before[0].row, now.row) else 0)
        unproven = [
            change
            for change in entry.changes
            if change.verdict == "unchanged" and worsening_of(change) > most
        ]
        if entry.cause or not unproven:
            return entry
        problem = (
            f"it looks over {100 * most:g}% worse, which is within its noise: "
            "raise --rounds, or use a quieter board"
        )
        changes = [replace(c, verdict="no verdict") if c in unproven else c for c in entry.changes]
        return _judged(now.row, changes, [problem])

    def _held_to_the_floor(self, row: Row, entry: VariantComparison) -> VariantComparison:
        least, quality = self.limits.min_accuracy, quality_of(row)
        if least is None or (quality and quality.value >= least):
            return entry
        noun = TASKS[row.task].quality_noun
        unscored = f"it has no {noun} to hold to --min-accuracy: give --data photos of its classes"
        problem = quality.under(least) if quality else unscored
        verdict = gravest([entry.verdict, "regression" if quality else "no verdict"])
        return replace(entry, verdict=verdict, problems=[problem, *entry.problems])

    def _while_alarmed(self, key: Key, row: Row, entry: VariantComparison) -> VariantComparison:
        """An alarm ends when a night shows that it is fixed, not when a night cannot tell."""
        last = next(
            (
                run
                for run in reversed(self.recent)
                if run.check and run.check.exit_code != ExitCode.FAILED
            ),
            None,
        )
        if entry.verdict == "regression" or not (last and last.check):
            return entry
        keys = list(by_variant(last.results))
        alarmed = {keys[index]: last.results[index] for index in last.check.regressed}.get(key)
        if alarmed is None or (_was_at_fault(alarmed) and not is_same_model(alarmed, row)):
            return entry
        least = self.limits.min_effect
        is_worse = any(worsening_of(c) > least for c in entry.changes if c.metric != "accuracy")
        if not (is_worse or entry.verdict == "no verdict"):
            return entry
        problem = f"the regression of run {last.id} stands, as this run does not show it fixed"
        return replace(entry, verdict="regression", problems=[problem, *entry.problems])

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
        least = self.limits.min_effect
        verdict = verdict_on(worsening, least, is_significant=abs(math.log(ratio)) > noise)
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
        if first is None:
            return None, []
        if (quality := quality_of(now.row)) is None:
            noun = TASKS[first.row.task].quality_noun
            return None, now.row.problems or [f"{noun} was not taken this time: give --data"]
        (old_model, old), (model, new) = self._answers(first), self._answers(now)
        least = self.limits.min_accuracy_effect
        change = accuracy_change(TASKS[model.task], quality, old, new, least)
        return change, [conditions.REFITTED] if conditions.is_refitted(old_model, model) else []

    def _answers(self, result: Result) -> tuple[Model, Evaluation]:
        raw = self.load(result.run.id)
        index = result.model_index(raw.plan)
        return raw.plan.models[index], next(it for it in raw.evaluations if it.model == index)


def compare_two(judge: Judge, before: Summary, after: Summary) -> Comparison:
    """Two runs that a person chose, which need not hold the same variants."""
    comparison = replace_judge(judge, limit=ONE_OFF_LIMIT).compare([before], after)
    shared = [each.verdict for each in comparison.variants if each.verdict not in UNMATCHED]
    return replace(comparison, verdict=gravest(shared))


def _as_the_old_file(row: Row, old: Row) -> Row:
    """The costs that the baseline's file would have had tonight."""
    against = row.against
    assert against

    def over(figure: Interval | None, ratio: float) -> Interval | None:
        return figure and Interval(*(end and end / ratio for end in astuple(figure)))

    energy, speed = (
        it.value if it else 1 for it in (against.energy_ratio, against.throughput_ratio)
    )
    memory = next(change for change in against.changes if change.metric == "peak_rss_mb")
    control = row.control
    return replace(
        row,
        sha256=old.sha256,
        preprocessing=old.preprocessing,
        energy_j_per_image=over(row.energy_j_per_image, energy),
        throughput_ips=over(row.throughput_ips, speed),
        peak_rss_mb=row.peak_rss_mb and row.peak_rss_mb / (1 + memory.change),
        control=control and replace(control, relative_time=over(control.relative_time, 1 / speed)),
    )


def _was_at_fault(row: Row) -> bool:
    return bool(row.against and row.against.verdict == "regression")


def _judged(row: Row, changes: Sequence[Change], problems: Sequence[str]) -> VariantComparison:
    return _entry(row, verdict_of(changes, problems), changes, list(dict.fromkeys(problems)))


def _entry(
    row: Row, verdict: Verdict, changes: Sequence[Change] = (), problems: Sequence[str] = ()
) -> VariantComparison:
    return VariantComparison(
        **identity(row),
        verdict=verdict,
        changes=list(changes),
        problems=list(problems),
        task=row.task,
    )
