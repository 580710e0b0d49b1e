"""A row against an old file, from pairs of workers that took short turns.

Each pair of processes gives one ratio, and the intervals are across pairs.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

from msgspec.structs import replace

from edge.analyse.changes import TIMED, accuracy_change, gravest, verdict_of, verdict_on
from edge.analyse.series import load_of
from edge.analyse.statistics import ratio_of_logs, t_quantile, widening
from edge.meter.span import Load, Wattmeter
from edge.records.model import Model
from edge.records.raw import Plan, RawRun, Variant, Window, Work
from edge.records.results import Against, Change, Interval, Metric, Row, Verdict
from edge.tasks import TASKS, quality_of
from edge.wording import counted

_LEAST_PAIRS = 3
# The gate looks after every pair, so it stops early only on more than the usual 95%.
_SURE, _USUAL, _LIKELY = 0.99, 0.95, 0.90
_AGREEMENT = 0.02  # two measures of time that differ by less than this say the same
_COMPUTING = 0.95  # of its quickest frame: a side with this much CPU time waits for nothing


class _Side(NamedTuple):
    """One worker's window, and its milliseconds a frame."""

    window: Window
    work: Work
    load: Load
    quickest_ms: float
    mean_ms: float
    cpu_ms: float

    @property
    def only_computes(self) -> bool:
        return self.load.threads == 1 and self.cpu_ms >= _COMPUTING * self.quickest_ms


class _Pair(NamedTuple):
    new: _Side
    old: _Side


class _Judgement(NamedTuple):
    verdict: Verdict
    is_clear: bool  # enough to stop at


_CANNOT_TELL = _Judgement("no verdict", False)


def against_of(
    row: Row, variant: Variant, windows: Sequence[Window], raw: RawRun, meter: Wattmeter
) -> Against | None:
    if variant.against is None:
        return None
    plan, least = raw.plan, raw.plan.limits.min_effect
    old = plan.models[variant.against]
    if row.preprocessing and old.task != row.task:
        return _of_another_task(old, row) if plan.is_gate else None
    old_threads = variant.against_threads or variant.threads
    pairs = [
        _Pair(_side(w, w.work, variant.threads, plan), _side(w.old, w.old.work, old_threads, plan))
        for w in windows
        if w.work and w.old and w.old.work
    ]
    if not (pairs or plan.is_gate):
        return None  # the nights must judge
    changes, problems = _accuracy(row, variant, raw) if plan.is_gate else ([], [])
    energy = throughput = None
    is_clear = plan.accuracy_only
    if pairs:
        time_logs = _time_logs(pairs)
        energy_logs = list(_energy_logs(pairs, time_logs, meter))
        energy = ratio_of_logs(energy_logs, widening(plan)) if energy_logs else None
        throughput = ratio_of_logs([-each for each in time_logs], widening(plan))
        on_energy, on_time = _judge(energy_logs, least), _judge(time_logs, least)
        if on_time.verdict != "regression" and _may_hide_a_slowdown(pairs, time_logs, least):
            on_time = _CANNOT_TELL
        changes += [
            *_cost("energy_j_per_image", row.energy_j_per_image, energy, on_energy.verdict),
            *_cost("throughput_ips", row.throughput_ips, throughput, on_time.verdict),
            _memory(pairs, least),
        ]
        is_clear = ("regression", True) in (on_energy, on_time)
        is_clear |= on_energy.is_clear and on_time.is_clear
        if gravest([on_energy.verdict, on_time.verdict]) == "no verdict":
            problems.append(
                f"{counted(len(pairs), 'paired round')} cannot tell whether it costs "
                f"{100 * least:g}% more than the old file: "
                "raise --max-seconds or --rounds, or use a quieter machine"
            )
    elif not plan.accuracy_only:
        problems.append("no paired round was clean: mend what spoiled them, and run again")
    return Against(
        file=old.file,
        energy_ratio=energy,
        throughput_ratio=throughput,
        verdict=verdict_of(changes, problems),
        pairs=len(pairs),
        is_clear=is_clear or _is_surely_worse(changes, len(pairs)),
        changes=changes,
        problems=problems,
    )


def _of_another_task(old: Model, row: Row) -> Against:
    problem = (
        f"its task is {row.task} and the old file's is {old.task}, so they cannot be compared: "
        "give --against an earlier file of the same model"
    )
    return Against(
        file=old.file,
        energy_ratio=None,
        throughput_ratio=None,
        verdict="no verdict",
        pairs=0,
        is_clear=True,
        changes=[],
        problems=[problem],
    )


def _side(window: Window, work: Work, threads: int, plan: Plan) -> _Side:
    load = load_of(window, plan)._replace(threads=threads)
    if not (slices := work.slices):  # a stream has no turns, so its whole windows are compared
        period_ms = 1000 * window.duration_s / work.images
        return _Side(window, work, load, period_ms, period_ms, period_ms)
    frames = sum(each.frames for each in slices)
    return _Side(
        window,
        work,
        load,
        quickest_ms=min(each.quickest_ms for each in slices),
        mean_ms=sum(each.total_ms for each in slices) / frames,
        cpu_ms=sum(each.cpu_ms for each in slices) / frames,
    )


def _is_surely_worse(changes: Sequence[Change], pairs: int) -> bool:
    """In memory or accuracy, which more pairs would not change."""
    steady = [each for each in changes if each.metric not in TIMED]
    return pairs >= _LEAST_PAIRS and any(each.verdict == "regression" for each in steady)


def _logs(pairs: Sequence[_Pair], time_ms: str) -> list[float]:
    return [math.log(getattr(new, time_ms) / getattr(old, time_ms)) for new, old in pairs]


def _time_logs(pairs: Sequence[_Pair]) -> list[float]:
    """Log ratios of a frame's mean time, or of a steadier measure that can stand in for it.

    CPU time misses waiting and parallelism, and the quickest frame misses the slow ones.
    """
    quickest, mean, cpu = (_logs(pairs, each) for each in ("quickest_ms", "mean_ms", "cpu_ms"))
    if len(pairs) < 2:
        return mean
    if all(side.only_computes for pair in pairs for side in pair):
        steady = cpu
    elif _disagree(quickest, cpu, _USUAL):
        return mean
    else:
        steady = min(quickest, cpu, mean, key=stdev)
    return mean if _disagree(mean, steady, _SURE) else steady


def _disagree(logs: Sequence[float], others: Sequence[float], confidence: float) -> bool:
    gaps = [a - b for a, b in zip(logs, others, strict=True)]
    return abs(fmean(gaps)) - _half_width(gaps, confidence) > _AGREEMENT


def _may_hide_a_slowdown(pairs: Sequence[_Pair], time_logs: list[float], least: float) -> bool:
    """Whether a stand-in passes what another measure, too noisy to prove it, calls slower."""
    if time_logs == _logs(pairs, "mean_ms"):
        return False
    quickest, cpu = median(_logs(pairs, "quickest_ms")), fmean(_logs(pairs, "cpu_ms"))
    return cpu > math.log1p(least) or quickest > math.log1p(2 * least)


def _energy_logs(
    pairs: Sequence[_Pair], time_logs: Sequence[float], meter: Wattmeter
) -> Iterator[float]:
    """The ratio of time, from the turns, times that of power, from each side's whole window."""
    for (new, old), time_log in zip(pairs, time_logs, strict=True):
        old_cores = min(old.cpu_ms / old.quickest_ms, old.load.threads)
        new_cores = old_cores * new.cpu_ms / old.cpu_ms / math.exp(time_log)
        if (new_w := _power_w(new, new_cores, meter)) and (
            old_w := _power_w(old, old_cores, meter)
        ):
            yield time_log + math.log(new_w / old_w)


def _power_w(side: _Side, cores: float, meter: Wattmeter) -> float | None:
    """`cores` is how many the turns show it to keep busy, which other work does not lower."""
    duration_s, load = side.window.duration_s, side.load
    if side.work.slices:
        load = load._replace(cpu_s=cores * duration_s, busy_s=duration_s)
    energy_j = meter.energy_j(side.window, load)
    return energy_j and energy_j / duration_s


def _judge(logs: Sequence[float], least: float) -> _Judgement:
    """On log ratios of a cost."""
    if len(logs) < 2:
        return _CANNOT_TELL
    mean, limit, may_stop = fmean(logs), math.log1p(least), len(logs) >= _LEAST_PAIRS
    sure, usual, likely = (_half_width(logs, level) for level in (_SURE, _USUAL, _LIKELY))
    if mean > max(limit, sure):
        return _Judgement("regression", may_stop and mean - likely > limit)
    if mean + usual >= limit:
        return _CANNOT_TELL
    verdict: Verdict = "improvement" if -mean > max(limit, usual) else "unchanged"
    return _Judgement(verdict, may_stop and mean + sure < limit)


def _half_width(values: Sequence[float], confidence: float) -> float:
    return t_quantile(len(values) - 1, confidence) * stdev(values) / math.sqrt(len(values))


def _cost(
    metric: Metric, figure: Interval | None, ratio: Interval | None, verdict: Verdict
) -> Iterator[Change]:
    if figure and ratio:
        yield Change(
            metric=metric,
            before=figure.value / ratio.value,
            after=figure.value,
            change=ratio.value - 1,
            noise=(ratio.high or ratio.value) - ratio.value,
            verdict=verdict,
        )


def _memory(pairs: Sequence[_Pair], least: float) -> Change:
    after = median(pair.new.work.peak_rss_mb for pair in pairs)
    before = median(pair.old.work.peak_rss_mb for pair in pairs)
    change = after / before - 1
    verdict = verdict_on(change, least, is_significant=True)
    return Change(
        metric="peak_rss_mb", before=before, after=after, change=change, noise=0.0, verdict=verdict
    )


def _accuracy(row: Row, variant: Variant, raw: RawRun) -> tuple[list[Change], list[str]]:
    plan = raw.plan
    if not plan.data:
        return [], []
    scored = {each.model: each for each in raw.evaluations if each.truth or each.boxes}
    before, after = scored.get(variant.against or 0), scored.get(variant.model)
    if not (before and after and (quality := quality_of(row))):
        noun, side = TASKS[row.task].quality_noun, "old" if after else "new"
        return [], [f"the {side} file has no {noun} on {plan.data}: check its labels and scaling"]
    least = plan.limits.min_accuracy_effect
    change = accuracy_change(TASKS[plan.models[variant.model].task], quality, before, after, least)
    if change.verdict == "unchanged" and -change.change > least + 1e-9:
        problem = (
            f"{quality.images} images cannot tell whether its loss of "
            f"{-100 * change.change:.1f} points is real: give more in --data"
        )
        return [replace(change, verdict="no verdict")], [problem]
    return [change], []
