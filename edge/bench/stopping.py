"""When a run has measured enough: for its own figures, and for a verdict against old files."""

import time

from edge.analyse.series import Series
from edge.analyse.statistics import MIN_ROUNDS, is_tight
from edge.bench.bench import Bench
from edge.bench.schedule import Schedule
from edge.records.results import Row

_WORKER_OVERHEAD_S = 0.3  # start, load and warm-up, until a round has been timed
_DEFAULT_CAP_ROUNDS = 8
_LEAST_CAP_S = 20.0
_PAIRED_CAP_S = 10.0  # for each variant
_LEAST_PAIRS_BEFORE_THE_CAP = 8
_JUDGING_GROWTH = 1.05  # a verdict pools every window, so a long run makes them ever more rarely


class UntilTight:
    """Rounds until every interval is tight, or the rounds or the time run out."""

    def __init__(self, bench: Bench, schedule: Schedule) -> None:
        plan = schedule.analysis.plan
        self._schedule, self._fixed = schedule, plan.rounds
        self._max_s = bench.options.max_seconds
        self._round_s = sum(bench.window_s(each) + _WORKER_OVERHEAD_S for each in plan.variants)
        self._cap_s = self._max_s or max(_LEAST_CAP_S, _DEFAULT_CAP_ROUNDS * self._round_s)
        self._started_s = time.monotonic()

    def next_round(self) -> list[int]:
        """The variants to measure; none once it is over."""
        active, done = self._schedule.active(), self._schedule.rounds
        if done:
            self._round_s = (time.monotonic() - self._started_s) / done
        has_time = done < self._most_rounds()
        if self._fixed:
            return active if has_time else []
        if done % 2:  # the order is balanced only after each second round
            return active if has_time or not self._max_s else []
        series = self._schedule.analysis.series
        return active if has_time and not all(_is_settled(series[it]) for it in active) else []

    def progress_s(self) -> tuple[float, float]:
        """The time so far, and the most that it will take."""
        return time.monotonic() - self._started_s, self._most_rounds() * self._round_s

    def _most_rounds(self) -> int:
        within_cap = int(self._cap_s / self._round_s)
        if self._max_s:
            return max(1, min(within_cap, self._fixed or within_cap))
        return self._fixed or max(MIN_ROUNDS, within_cap // 2 * 2)


class UntilClear:
    """Paired rounds until each verdict against an old file is clear, or they run out."""

    def __init__(self, bench: Bench, schedule: Schedule) -> None:
        plan, max_s = schedule.analysis.plan, bench.options.max_seconds
        self._schedule, self._is_gate = schedule, plan.is_gate
        self._fixed = plan.rounds if plan.is_gate else None
        self._least = 1 if max_s else self._fixed or _LEAST_PAIRS_BEFORE_THE_CAP
        self._waiting = [at for at, it in enumerate(plan.variants) if it.against is not None]
        self._cap_s = max_s or _PAIRED_CAP_S * len(self._waiting)
        self._started_s, self._first_round = time.monotonic(), schedule.rounds
        self._rows: list[Row] = []
        self._judged = 0  # the rounds that `_rows` are from

    def next_round(self) -> list[int]:
        """The variants to measure; none once it is over."""
        taken = self._schedule.rounds - self._first_round
        if taken and not self._fixed and taken >= _JUDGING_GROWTH * self._judged:
            self._rows, self._judged = self._schedule.analysis.document().results, taken
        self._waiting = [index for index in self._waiting if not self._is_decided(index)]
        elapsed_s, cap_s = self.progress_s()
        is_over = taken == self._fixed or (taken >= self._least and elapsed_s >= cap_s)
        return [] if is_over else self._waiting

    def progress_s(self) -> tuple[float, float]:
        """The time so far, and the most that it should take."""
        return time.monotonic() - self._started_s, self._cap_s

    def _is_decided(self, index: int) -> bool:
        series = self._schedule.analysis.series[index]
        if series.failure or any(pair.failure for pair in series.pairs):
            return True
        if self._is_gate and index not in self._schedule.active():
            return True
        against = self._rows[index].against if self._rows else None
        return bool(against and against.is_clear and (series.is_valid or not self._is_gate))


def _is_settled(series: Series) -> bool:
    rounds = [each.figures for each in series.usable]
    energies_j = [each.energy_j_per_image for each in rounds if each.energy_j_per_image]
    return is_tight(energies_j) and is_tight([each.throughput_ips for each in rounds])
