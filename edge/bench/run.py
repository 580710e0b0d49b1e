"""A whole run: rounds until the intervals are tight, with each window stored as it ends."""

import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress

from msgspec.structs import replace

from edge.analyse.document import summarise
from edge.analyse.series import Series
from edge.analyse.statistics import MIN_ROUNDS, is_tight
from edge.bench.bench import Bench
from edge.bench.live import Watcher
from edge.bench.opening import open_bench
from edge.bench.schedule import Schedule
from edge.config.targets import Request
from edge.errors import DeviceError
from edge.records.raw import Origin, Plan, Window
from edge.records.results import Document, Row
from edge.store.store import Store, open_store

_WORKER_OVERHEAD_S = 0.3  # start, load and warm-up, until a round has been timed
_DEFAULT_CAP_ROUNDS = 8
_LEAST_CAP_S = 20.0
_PAIRED_CAP_S = 10.0  # for each variant
_LEAST_PAIRS_BEFORE_THE_CAP = 8
# A summary or a verdict pools every window, so a long run makes them ever more rarely.
_SUMMARY_GROWTH, _JUDGING_GROWTH = 1.2, 1.05


def profile(
    request: Request,
    origin: Origin = "user",
    scheduled: bool = False,
    watcher: Watcher | None = None,
    run_id: str | None = None,
    with_old_files: Callable[[Plan], Plan] = lambda plan: plan,
) -> Document:
    """Measure and store a run. KeyboardInterrupt ends it early, with its finished windows."""
    with ExitStack() as stack:
        store = None
        with suppress(DeviceError) if request.old_files else nullcontext():  # a gate needs none
            store = stack.enter_context(open_store())
        bench = stack.enter_context(open_bench(request, watcher, origin, run_id))
        return _Run(bench, with_old_files(replace(bench.plan, scheduled=scheduled)), store).take()


class _Run:
    def __init__(self, bench: Bench, plan: Plan, store: Store | None) -> None:
        self._bench = bench
        self._plan = plan
        self._store = store
        self._schedule = Schedule(bench, plan, self._keep)
        self._round_s = sum(bench.window_s(each) + _WORKER_OVERHEAD_S for each in plan.variants)
        default_cap_s = max(_LEAST_CAP_S, _DEFAULT_CAP_ROUNDS * self._round_s)
        self._cap_s = bench.options.max_seconds or default_cap_s
        self._started_s = time.monotonic()
        self._rows: list[Row] = []

    def take(self) -> Document:
        analysis = self._schedule.analysis
        if self._store:
            self._store.insert(analysis.raw, summarise(analysis.document()))
        with suppress(KeyboardInterrupt):
            if not (self._plan.is_gate or self._plan.accuracy_only):
                self._take_rounds()
            if not self._plan.accuracy_only:
                self._take_paired_rounds()
            analysis.raw.status = "complete"
        return self._publish()

    def _take_rounds(self) -> None:
        schedule, published = self._schedule, 0
        while (active := schedule.active()) and self._wants_round(active):
            self._show_progress()
            schedule.take_round(active)
            self._round_s = (time.monotonic() - self._started_s) / schedule.rounds
            if schedule.rounds >= _SUMMARY_GROWTH * published:
                self._publish()
                published = schedule.rounds

    def _take_paired_rounds(self) -> None:
        """Until each verdict against an old file is clear."""
        plan, schedule = self._plan, self._schedule
        fixed = plan.rounds if plan.is_gate else None
        waiting = [
            index for index, variant in enumerate(plan.variants) if variant.against is not None
        ]
        started_s, max_s = time.monotonic(), self._bench.options.max_seconds
        cap_s = max_s or _PAIRED_CAP_S * len(waiting)
        taken = judged = 0
        while waiting := [index for index in waiting if not self._is_decided(index)]:
            elapsed_s = time.monotonic() - started_s
            least = 1 if max_s else fixed or _LEAST_PAIRS_BEFORE_THE_CAP
            if taken == fixed or (taken >= least and elapsed_s >= cap_s):
                return
            self._bench.publisher.advance(
                fraction=min(1.0, elapsed_s / cap_s), remaining_s=max(0.0, cap_s - elapsed_s)
            )
            schedule.take_round(waiting, paired=True)
            taken += 1
            if not fixed and taken >= _JUDGING_GROWTH * judged:
                self._rows, judged = schedule.analysis.document().results, taken

    def _is_decided(self, index: int) -> bool:
        series = self._schedule.analysis.series[index]
        if series.failure or any(pair.failure for pair in series.pairs):
            return True
        if self._plan.is_gate and index not in self._schedule.active():
            return True
        against = self._rows[index].against if self._rows else None
        has_its_windows = series.is_valid or not self._plan.is_gate
        return bool(against and against.is_clear and has_its_windows)

    def _publish(self) -> Document:
        document = self._schedule.analysis.document()
        summary = summarise(document)
        self._bench.publisher.results = summary.results
        if self._store:
            self._store.save_summary(summary)
        return document

    def _keep(self, window: Window) -> None:
        if self._store:
            self._store.add_window(self._plan.id, window)
        if not window.old:
            self._show_progress()

    def _wants_round(self, active: list[int]) -> bool:
        done, series = self._schedule.rounds, self._schedule.analysis.series
        if self._plan.rounds is None and done % 2:  # the order is balanced after each second round
            return not self._bench.options.max_seconds or done < self._expected_rounds()
        if self._plan.rounds is None and all(_is_settled(series[index]) for index in active):
            return False
        return done < self._expected_rounds()

    def _expected_rounds(self) -> int:
        """The most that the run can take: adaptive stopping may end it sooner."""
        within_cap = int(self._cap_s / self._round_s)
        if self._bench.options.max_seconds:
            return max(1, min(within_cap, self._plan.rounds or within_cap))
        return self._plan.rounds or max(MIN_ROUNDS, within_cap // 2 * 2)

    def _show_progress(self) -> None:
        expected_s, elapsed_s = (
            self._expected_rounds() * self._round_s,
            time.monotonic() - self._started_s,
        )
        self._bench.publisher.advance(
            fraction=min(1.0, elapsed_s / expected_s), remaining_s=max(0.0, expected_s - elapsed_s)
        )


def _is_settled(series: Series) -> bool:
    rounds = [each.figures for each in series.usable]
    energies_j = [each.energy_j_per_image for each in rounds if each.energy_j_per_image]
    return is_tight(energies_j) and is_tight([each.throughput_ips for each in rounds])
