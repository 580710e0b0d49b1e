"""How far a figure moves with no cause: within a run, and from night to night."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

from edge.analyse.baseline import Key, by_variant
from edge.analyse.statistics import t_quantile
from edge.errors import ExitCode
from edge.records.results import Interval, Metric, Row, Summary

COSTS: tuple[Metric, ...] = ("energy_j_per_image", "throughput_ips", "peak_rss_mb")
ASSUMED_NOISE = 0.01
NIGHTS_OF_NOISE = 30

_LEAST_NIGHTS = 3
_LEAST_STEPS = _LEAST_NIGHTS - 1
# Nights that raised an alarm are used only once there are five, so that a real regression among
# them is cut off as an outlier.
_LEAST_ALARMED_STEPS = 4
_OUTLIER_MEDIANS = 5
_STEPS_TO_SETTLE = 6
_STEPS_TO_STAND_ALONE = 10
_INDEPENDENT_ROUNDS = 2  # rounds share their night, so more of them do not average its luck away

_Setup = tuple[Metric, Key, object]


def cost(row: Row, metric: Metric) -> Interval | None:
    found: Interval | float | None = getattr(row, metric)
    interval = Interval(found) if isinstance(found, int | float) else found
    return interval if interval and interval.value > 0 else None


def round_noise(row: Row, metric: Metric) -> float:
    return standard_error(cost(row, metric), row.rounds)


def standard_error(interval: Interval | None, rounds: int) -> float:
    """Relative to the figure."""
    if interval is None or interval.low is None or interval.high is None:
        return 0.0
    return (interval.high - interval.low) / (2 * interval.value * t_quantile(max(1, rounds - 1)))


def unseen_noise(rows: Sequence[Row], metric: Metric) -> float:
    """What rounds say about nights: a board whose rounds differ much has nights that do too."""
    variances = [round_noise(row, metric) ** 2 * row.rounds for row in rows if row.status == "ok"]
    return math.sqrt(fmean(variances) / _INDEPENDENT_ROUNDS) if variances else 0.0


class NightNoise:
    """Relative standard deviations, from the steps from one night to the next.

    Only nights with the same files and software are compared. Steps are used, and not the
    spread, so that neither a regression nor creep passes for noise.
    """

    def __init__(self, eras: Sequence[Sequence[Summary]] = ()) -> None:
        """An era is the runs under one baseline, oldest first."""
        self._squares: dict[Metric, dict[Key, list[float]]] = defaultdict(dict)
        self._nights = sum(map(len, eras))
        for era in eras:
            for metric, key, steps in _steps(era):
                self._squares[metric].setdefault(key, []).extend(step**2 / 2 for step in steps)

    def is_settled(self, key: Key, metric: Metric) -> bool:
        return len(self._squares[metric].get(key, [])) >= _STEPS_TO_SETTLE

    def of(self, key: Key, metric: Metric) -> float:
        known = [square for squares in self._squares[metric].values() for square in squares]
        if self._nights < _LEAST_NIGHTS or not known:
            return ASSUMED_NOISE
        suite = _variance(known)
        own = self._squares[metric].get(key, [])
        if len(own) < _LEAST_STEPS:
            return max(ASSUMED_NOISE, math.sqrt(suite))
        if len(own) >= _STEPS_TO_STAND_ALONE:
            return math.sqrt(max(_variance(own), min(suite, 2 * _variance(own))))
        # A few nights may agree by luck, so the whole suite's noise is the floor.
        return math.sqrt(max(suite, (_variance(own) + suite) / 2))


def _variance(squares: Sequence[float]) -> float:
    ceiling = _OUTLIER_MEDIANS**2 * median(squares)
    return fmean(min(square, ceiling) for square in squares)


def _steps(era: Sequence[Summary]) -> Iterator[tuple[Metric, Key, list[float]]]:
    for (metric, key, _), nights in _by_setup(era).items():
        steps, alarmed, last_passed = [], [], None
        for passed, badness in nights:
            # An alarmed night's figure that got better is no regression, so it shows noise too.
            if last_passed is not None and (passed or badness < last_passed):
                steps.append(badness - last_passed)
            elif not passed:
                alarmed.append(badness)
            last_passed = badness if passed else last_passed
        if len(alarmed) > _LEAST_ALARMED_STEPS:
            steps += [after - before for before, after in pairwise(alarmed)]
        yield metric, key, steps


def _by_setup(era: Sequence[Summary]) -> dict[_Setup, list[tuple[bool, float]]]:
    """By file and software: (passed, log of the figure), signed so that larger is worse."""
    groups: dict[_Setup, list[tuple[bool, float]]] = defaultdict(list)
    for run in era:
        exit_code = run.check.exit_code if run.check else ExitCode.OK
        if exit_code not in (ExitCode.OK, ExitCode.REGRESSION):
            continue
        setup = (repr(run.machine), run.power.source, run.conditions.frames)
        for key, row in by_variant(run.results).items():
            for metric in COSTS:
                if row.status == "ok" and (figure := cost(row, metric)):
                    badness = math.log(figure.value) * (-1 if metric == "throughput_ips" else 1)
                    groups[metric, key, (setup, row.sha256)].append((not exit_code, badness))
    return groups
