"""A series from night to night: its verdicts, and how its baseline grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from edge.analyse.baseline import BASELINE_RUNS, Result, adds_to, by_variant, is_same_file, is_sound
from edge.analyse.conditions import method_moves, power_mismatch
from edge.analyse.noise import NightNoise
from edge.analyse.verdicts import EXIT_CODES, Judge
from edge.errors import ExitCode
from edge.records.results import Comparison, Summary


@dataclass(frozen=True)
class Night:
    comparison: Comparison
    baseline: list[Summary]  # as the night leaves it
    starts_afresh: bool = False  # a change of method ended the old baseline


def judge_night(
    judge: Judge, baseline: Sequence[Summary], recent: Sequence[Summary], run: Summary
) -> Night:
    """`recent` is the series' latest runs before this one. All lists are oldest first."""
    eras = _eras(baseline, recent)
    comparable = [_without_moved_rows(earlier, run) for earlier in baseline]
    comparison = replace(judge, nights=NightNoise(eras), recent=eras[-1]).compare(comparable, run)
    if EXIT_CODES[comparison.verdict] != ExitCode.OK:
        return Night(comparison, list(baseline))
    if not is_sound(run):  # its pairs passed on a busy board, but its own figures are no baseline
        return Night(comparison, list(baseline))
    if comparable != list(baseline):
        return Night(comparison, [run], starts_afresh=True)
    return Night(comparison, [*baseline, run] if adds_to(baseline, run) else list(baseline))


def _without_moved_rows(earlier: Summary, run: Summary) -> Summary:
    """An upgrade raises no alarm. A file that changed with it is still held to its old row."""
    if earlier.conditions.method == run.conditions.method:
        return earlier
    tonight = by_variant(run.results)
    kept = []
    for key, row in by_variant(earlier.results).items():
        if now := tonight.get(key):
            is_moved = is_same_file(row, now) and method_moves(
                Result(earlier, row), Result(run, now)
            )
        else:  # the default thread count now follows a CPU quota
            is_moved = any(is_same_file(row, other) for other in run.results)
        if not is_moved:
            kept.append(row)
    return structs.replace(earlier, results=kept)


def first_baseline(judge: Judge, unchecked: Sequence[Summary], run: Summary) -> list[Summary]:
    """What the series' earlier runs would have left, had they been checked.

    Trials with other variants or another sensor are passed over: they would fail every night.
    """
    variants = by_variant(run.results).keys()
    baseline: list[Summary] = []
    for earlier in unchecked:
        is_alike = by_variant(earlier.results).keys() == variants
        is_alike &= _without_moved_rows(earlier, run) == earlier
        if is_alike and is_sound(earlier) and not power_mismatch(earlier, run):
            baseline = judge_night(judge, baseline, baseline, earlier).baseline
        if len(baseline) == BASELINE_RUNS:
            break
    return baseline


def _eras(baseline: Sequence[Summary], recent: Sequence[Summary]) -> list[list[Summary]]:
    """The judged runs before the baseline was moved, and those since."""
    members = {run.id for run in baseline}
    judged = [run for run in recent if run.check or run.id in members]
    start = next((at for at, run in enumerate(judged) if baseline and run.id == baseline[0].id), 0)
    return [judged[:start], judged[start:]]
