"""How far a figure moves with no cause: within a run, and from night to night."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

from edge.analyse.baseline import Key, by_variant
from edge.analyse.statistics import t_quantile
from edge.errors import ExitCode
from edge.records.comparison import Metric
from edge.records.results import Interval, Row, Summary

COSTS: tuple[Metric, ...] = ("energy_j_per_image", "throughput_ips", "peak_rss_mb")
ASSUMED_NOISE = 0.01
NIGHTS_OF_NOISE = 30

_LEAST_STEPS = 2  # three runs
# Alarmed nights count only in such numbers that one more real step among them is an outlier.
_LEAST_ALARMED_STEPS = 4
_OUTLIER_MEDIANS = 5
_STEPS_TO_SETTLE = 6
_STEPS_TO_STAND_ALONE = 10
_INDEPENDENT_ROUNDS = 2  # rounds share their night, so more of them do not average its luck away


def cost(row: Row, metric: Metric) -> Interval | None:
    found: Interval | float | None = getattr(row, metric)
    interval = Interval(found) if isinstance(found, int | float) else found
    return interval if interval and interval.value > 0 else None


def round_noise(row: Row, metric: Metric) -> float:
    """The relative standard error that a row's rounds show."""
    interval = cost(row, metric)
    if interval is None or interval.low is None or interval.high is None:
        return 0.0
    return (interval.high - interval.low) / (2 * interval.value * t_quantile(row.rounds - 1))


def unseen_noise(rows: Sequence[Row], metric: Metric) -> float:
    """What rounds say about nights: a board whose rounds differ much has nights that do too."""
    variances = [round_noise(row, metric) ** 2 * row.rounds for row in rows if row.status == "ok"]
    return math.sqrt(fmean(variances) / _INDEPENDENT_ROUNDS) if variances else 0.0


class NightNoise:
    """Relative standard deviations, from the steps between a series' like nights.

    Steps are used, and not the spread, so that neither a regression nor creep passes for noise.
    """

    def __init__(self, eras: Sequence[Sequence[Summary]] = ()) -> None:
        """An era is the runs under one baseline, oldest first."""
        self._squares: dict[Metric, dict[Key, list[float]]] = defaultdict(dict)
        for era in eras:
            for metric, key, steps in _steps(era):
                self._squares[metric].setdefault(key, []).extend(step**2 / 2 for step in steps)

    def is_settled(self, key: Key, metric: Metric) -> bool:
        return len(self._squares[metric].get(key, [])) >= _STEPS_TO_SETTLE

    def of(self, key: Key, metric: Metric) -> float:
        known = [each for each in self._squares[metric].values() if len(each) >= _LEAST_STEPS]
        if not known:
            return ASSUMED_NOISE
        suite = _variance([square for squares in known for square in squares])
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
    """Steps of the logarithm between nights with the same files, software and verdict."""
    groups: dict[tuple[Metric, Key, bool, object], list[float]] = defaultdict(list)
    for run in era:
        exit_code = run.check.exit_code if run.check else ExitCode.OK
        if exit_code not in (ExitCode.OK, ExitCode.REGRESSION):
            continue
        setup = (repr(run.machine), run.power.source, run.conditions.frames)
        for key, row in by_variant(run.results).items():
            for metric in COSTS:
                if row.status == "ok" and (figure := cost(row, metric)):
                    group = (metric, key, exit_code == ExitCode.OK, (setup, row.sha256))
                    groups[group].append(math.log(figure.value))
    for (metric, key, passed, _), logs in groups.items():
        if passed or len(logs) > _LEAST_ALARMED_STEPS:
            yield metric, key, [after - before for before, after in pairwise(logs)]
