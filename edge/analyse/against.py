"""A row against an old file, from pairs of workers that took short turns.

Each pair of processes gives one ratio, and the intervals are across pairs.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

from msgspec.structs import replace

from edge.analyse.series import load_of
from edge.analyse.statistics import ratio_of_logs, t_quantile, widening
from edge.analyse.verdicts import accuracy_change, gravest, verdict_on
from edge.meter.span import Wattmeter
from edge.records.raw import Plan, RawRun, Variant, Window, Work
from edge.records.results import Against, Change, Interval, Metric, Row, Verdict
from edge.tasks import TASKS, quality_of

_LEAST_PAIRS = 3
# The gate looks after every pair, so it stops early only on more than the usual 95%.
_SURE, _USUAL, _LIKELY = 0.99, 0.95, 0.90
_WAITING = 0.02  # wall time that departs from CPU time by this much is not CPU time's noise


class _Pair(NamedTuple):
    window: Window
    old_window: Window
    work: Work
    old_work: Work


def against_of(
    row: Row, variant: Variant, windows: Sequence[Window], raw: RawRun, meter: Wattmeter
) -> Against | None:
    if variant.against is None:
        return None
    plan = raw.plan
    pairs = [
        _Pair(w, w.old, w.work, w.old.work) for w in windows if w.work and w.old and w.old.work
    ]
    if not (pairs or plan.is_gate):
        return None  # the old file no longer runs, so the nights must judge
    changes, problems = _accuracy(row, variant, raw) if plan.is_gate else ([], [])
    energy = throughput = None
    is_clear = plan.accuracy_only
    if pairs:
        time_logs, cpu_logs, unseen = _times(pairs, plan.limits.min_effect)
        energy_logs = list(_energy_logs(pairs, time_logs, cpu_logs, plan, meter))
        energy = ratio_of_logs(energy_logs, widening(plan)) if energy_logs else None
        throughput = ratio_of_logs([-each for each in time_logs], widening(plan))
        judged = [_judge(logs, plan.limits.min_effect) for logs in (energy_logs, time_logs)]
        if unseen:
            judged[1] = ("no verdict", False)
        changes += [
            *_cost("energy_j_per_image", row.energy_j_per_image, energy, judged[0][0]),
            *_cost("throughput_ips", row.throughput_ips, throughput, judged[1][0]),
            _memory(pairs, plan.limits.min_effect),
        ]
        is_clear = ("regression", True) in judged or all(clear for _, clear in judged)
        if gravest(verdict for verdict, _ in judged) == "no verdict":
            problems.append(
                f"{len(pairs)} paired rounds cannot tell whether it costs "
                f"{100 * plan.limits.min_effect:g}% more than the old file: "
                "raise --max-seconds or --rounds, or use a quieter machine"
            )
    elif not plan.accuracy_only:
        problems.append("no paired round was finished")
    verdicts: list[Verdict] = [change.verdict for change in changes]
    return Against(
        file=plan.models[variant.against].file,
        energy_ratio=energy,
        throughput_ratio=throughput,
        verdict=gravest([*verdicts, "no verdict" if problems else "unchanged"]),
        pairs=len(pairs),
        is_clear=is_clear or _is_surely_worse(changes, len(pairs)),
        changes=changes,
        problems=problems,
    )


def _is_surely_worse(changes: Sequence[Change], pairs: int) -> bool:
    """In memory or accuracy, which more pairs would not change."""
    steady = [each for each in changes if each.metric in ("peak_rss_mb", "accuracy")]
    return pairs >= _LEAST_PAIRS and any(each.verdict == "regression" for each in steady)


def _times(pairs: Sequence[_Pair], least: float) -> tuple[list[float], list[float], bool]:
    """Log ratios of a frame's time and CPU time, and whether a slowdown may be unseen in them.

    On a busy machine CPU time is far steadier than wall time, but it misses time spent waiting.
    So it stands in for wall time only while it is the steadier and the two agree.
    """
    wall, cpu = map(list, zip(*map(_log_ratios, pairs), strict=True))
    if len(pairs) < 2 or not pairs[0].work.slices:
        return wall, cpu, False
    gaps = [a - b for a, b in zip(wall, cpu, strict=True)]
    if stdev(wall) <= stdev(cpu) or abs(fmean(gaps)) - _half_width(gaps, _USUAL) > _WAITING:
        return wall, cpu, False
    return cpu, cpu, median(wall) > math.log1p(2 * least) and fmean(cpu) <= math.log1p(least)


def _log_ratios(pair: _Pair) -> tuple[float, float]:
    new, old = pair.work, pair.old_work
    if not new.slices:  # a stream has no turns, so its whole windows are compared
        time_ratio = pair.window.duration_s / new.images * old.images / pair.old_window.duration_s
        return math.log(time_ratio), 0.0
    quickest_ms = [min(each.quickest_ms for each in side.slices) for side in (new, old)]
    turns = zip(new.slices, old.slices, strict=True)
    cpu_log = median(math.log(ours.cpu_ms / theirs.cpu_ms) for ours, theirs in turns)
    return math.log(quickest_ms[0] / quickest_ms[1]), cpu_log


def _energy_logs(
    pairs: Sequence[_Pair],
    time_logs: Sequence[float],
    cpu_logs: Sequence[float],
    plan: Plan,
    meter: Wattmeter,
) -> Iterator[float]:
    """The ratio of time, from the turns, times that of power, from each side's whole window."""
    for pair, time_log, cpu_log in zip(pairs, time_logs, cpu_logs, strict=True):
        windows = pair.window, pair.old_window
        loads = [load_of(window, plan) for window in windows]
        if (
            slices := pair.old_work.slices
        ):  # the turns also show best how many cores each keeps busy
            cores = median(s.cpu_ms for s in slices) / min(s.quickest_ms for s in slices)
            loads = [
                load._replace(cpu_s=busy * window.duration_s, busy_s=window.duration_s)
                for load, window, busy in zip(
                    loads, windows, (cores * math.exp(cpu_log - time_log), cores), strict=True
                )
            ]
        new_j, old_j = map(meter.energy_j, windows, loads)
        if new_j and old_j:
            yield time_log + math.log(new_j / windows[0].duration_s * windows[1].duration_s / old_j)


def _judge(logs: Sequence[float], least: float) -> tuple[Verdict, bool]:
    """The verdict on log ratios of a cost, and whether it is clear enough to stop at."""
    if len(logs) < 2:
        return "no verdict", False
    mean, limit, may_stop = fmean(logs), math.log1p(least), len(logs) >= _LEAST_PAIRS
    sure, usual, likely = (_half_width(logs, level) for level in (_SURE, _USUAL, _LIKELY))
    if mean > max(limit, sure):
        return "regression", may_stop and mean - likely > limit
    if mean + usual >= limit:
        return "no verdict", False
    verdict: Verdict = "improvement" if -mean > max(limit, usual) else "unchanged"
    return verdict, may_stop and mean + sure < limit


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
    after = median(pair.work.peak_rss_mb for pair in pairs)
    before = median(pair.old_work.peak_rss_mb for pair in pairs)
    change = after / before - 1
    verdict = verdict_on(change, least, is_significant=True)
    return Change(
        metric="peak_rss_mb", before=before, after=after, change=change, noise=0.0, verdict=verdict
    )


def _accuracy(row: Row, variant: Variant, raw: RawRun) -> tuple[list[Change], list[str]]:
    plan = raw.plan
    if not plan.data:
        return [], []
    scored = {each.model: each for each in raw.evaluations if each.truth and not each.problem}
    before, after = scored.get(variant.against or 0), scored.get(variant.model)
    if not (before and after and (quality := quality_of(row))):
        return [], [f"the {'old' if after else 'new'} file has no accuracy on {plan.data}"]
    least = plan.limits.min_accuracy_effect
    change = accuracy_change(TASKS[plan.models[variant.model].task], quality, before, after, least)
    if change.verdict == "unchanged" and -change.change > least + 1e-9:
        problem = (
            f"{quality.images} images cannot tell whether its loss of "
            f"{-100 * change.change:.1f} points is real: give more"
        )
        return [replace(change, verdict="no verdict")], [problem]
    return [change], []
