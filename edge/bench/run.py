"""A whole run: its rounds, with each window stored as it ends."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress

from msgspec.structs import replace

from edge.analyse.document import summarise
from edge.bench.bench import Bench
from edge.bench.live import Watcher
from edge.bench.opening import open_bench
from edge.bench.schedule import Schedule
from edge.bench.stopping import UntilClear, UntilTight
from edge.config.targets import Request
from edge.errors import DeviceError
from edge.records.raw import Origin, Plan, Window
from edge.records.results import Document
from edge.store.store import Store, open_store

_SUMMARY_GROWTH = 1.2  # a summary pools every window, so a long run makes them ever more rarely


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
        self._rule: UntilTight | UntilClear | None = None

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
        self._rule = UntilTight(self._bench, schedule)
        while indices := self._rule.next_round():
            self._show_progress()
            schedule.take_round(indices)
            if schedule.rounds >= _SUMMARY_GROWTH * published:
                self._publish()
                published = schedule.rounds

    def _take_paired_rounds(self) -> None:
        self._rule = UntilClear(self._bench, self._schedule)
        while indices := self._rule.next_round():
            self._show_progress()
            self._schedule.take_round(indices, paired=True)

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
        self._show_progress()

    def _show_progress(self) -> None:
        assert self._rule
        elapsed_s, expected_s = self._rule.progress_s()
        self._bench.publisher.advance(
            fraction=min(1.0, elapsed_s / expected_s), remaining_s=max(0.0, expected_s - elapsed_s)
        )
