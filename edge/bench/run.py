"""A whole run: rounds until the intervals are tight, with each window stored as it ends."""

import time
from contextlib import suppress

from msgspec.structs import replace

from edge.analyse.document import summarise
from edge.analyse.series import Series
from edge.analyse.statistics import MIN_ROUNDS, is_tight
from edge.bench.bench import Bench, open_bench
from edge.bench.live import Watcher
from edge.bench.schedule import Schedule
from edge.config.targets import Request
from edge.records.raw import Origin, Plan, Window
from edge.records.results import Document
from edge.store.store import Store, open_store

_WORKER_OVERHEAD_S = 0.3  # start, load and warm-up, until a round has been timed
_DEFAULT_CAP_ROUNDS = 8
_LEAST_CAP_S = 20.0
_SUMMARY_GROWTH = 1.2  # a summary pools every window, so a long run makes them ever more rarely


def profile(
    request: Request,
    origin: Origin = "user",
    scheduled: bool = False,
    watcher: Watcher | None = None,
    run_id: str | None = None,
) -> Document:
    """Measure and store a run. KeyboardInterrupt ends it early, with its finished windows."""
    with open_store() as store, open_bench(request, watcher, origin, run_id) as bench:
        return _Run(bench, replace(bench.plan, scheduled=scheduled), store).take()


class _Run:
    def __init__(self, bench: Bench, plan: Plan, store: Store) -> None:
        self._bench = bench
        self._plan = plan
        self._store = store
        self._schedule = Schedule(bench, plan, self._keep)
        self._round_s = sum(bench.window_s(each) + _WORKER_OVERHEAD_S for each in plan.variants)
        default_cap_s = max(_LEAST_CAP_S, _DEFAULT_CAP_ROUNDS * self._round_s)
        self._cap_s = bench.options.max_seconds or default_cap_s
        self._started_s = time.monotonic()

    def take(self) -> Document:
        schedule, analysis = self._schedule, self._schedule.analysis
        self._store.insert(analysis.raw, summarise(analysis.document()))
        summarised = 0
        with suppress(KeyboardInterrupt):
            while (active := schedule.active()) and self._wants_round(active):
                self._show_progress()
                schedule.take_round(active)
                self._round_s = (time.monotonic() - self._started_s) / schedule.rounds
                if schedule.rounds >= _SUMMARY_GROWTH * summarised:
                    summary, summarised = summarise(analysis.document()), schedule.rounds
                    self._store.save_summary(summary)
                    self._bench.publisher.results = summary.results
            analysis.raw.status = "complete"
        document = analysis.document()
        self._store.save_summary(summarise(document))
        return document

    def _keep(self, window: Window) -> None:
        self._store.add_window(self._plan.id, window)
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
