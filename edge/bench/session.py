"""A whole run: interleaved rounds until the intervals are tight, each window stored as it ends."""

import time
from contextlib import suppress

from msgspec.structs import replace

from edge.analyse.document import analyse, summarise
from edge.analyse.rounds import Rounds, new_rounds
from edge.analyse.spoilage import spoilers
from edge.analyse.stopping import MIN_ROUNDS, is_tight
from edge.bench.bench import Bench, open_bench
from edge.bench.plan import window_s
from edge.bench.publisher import Watcher
from edge.config.targets import Request
from edge.records.raw import Origin, RawRun, Window
from edge.records.results import Document
from edge.store.store import Store, open_store

_RERUNS_PER_VARIANT = 3
_WORKER_OVERHEAD_S = 0.5  # start, load and warm-up, until a round has been timed
_DEFAULT_CAP_ROUNDS = 7
_LEAST_CAP_S = 20.0
_SUMMARY_GROWTH = 1.05  # a summary reads every window, so a long run makes them ever more rarely


def profile(
    request: Request,
    origin: Origin = "user",
    scheduled: bool = False,
    watcher: Watcher | None = None,
    run_id: str | None = None,
) -> Document:
    """Measure and store a run. KeyboardInterrupt ends it early, with its finished windows."""
    with open_store() as store, open_bench(request, watcher, origin, run_id) as bench:
        raw = RawRun(plan=replace(bench.plan, scheduled=scheduled), evaluations=bench.evaluations)
        store.insert(raw, summarise(analyse(raw)))
        with suppress(KeyboardInterrupt):
            _Session(bench, store, raw).run()
            raw.status = "complete"
        document = analyse(raw)
        store.save_summary(summarise(document))
        return document


class _Session:
    def __init__(self, bench: Bench, store: Store, raw: RawRun) -> None:
        self._bench = bench
        self._store = store
        self._raw = raw
        self._plan = plan = raw.plan
        self._rounds = [new_rounds(plan, index) for index in range(len(plan.variants))]
        self._round_s = bench.idle_s + sum(
            window_s(bench.options, plan.meter, variant.fps) + _WORKER_OVERHEAD_S
            for variant in plan.variants
        )
        default_cap_s = max(_LEAST_CAP_S, _DEFAULT_CAP_ROUNDS * self._round_s)
        self._cap_s = bench.options.max_seconds or default_cap_s
        self._idle: Window | None = None
        self._started_s = time.monotonic()

    def run(self) -> None:
        round_index = summarised = 0
        while (active := self._active()) and self._wants_round(round_index, active):
            self._take_round(round_index, active)
            round_index += 1
            self._round_s = self._elapsed_s / round_index
            if round_index >= _SUMMARY_GROWTH * summarised:
                summary, summarised = summarise(analyse(self._raw)), round_index
                self._store.save_summary(summary)
                self._bench.publisher.results = summary.results

    def _take_round(self, round_index: int, active: list[int]) -> None:
        self._show_progress(round_index)
        self._bench.cool()
        if self._idle is None or self._bench.wants_rest:
            self._idle = self._keep(self._bench.rest(round_index))
            if self._plan.meter.basis != "estimated" and spoilers(self._idle, self._plan, None):
                self._idle = self._keep(self._bench.rest(round_index))
        shift = round_index % len(active)
        for position, index in enumerate(active[shift:] + active[:shift]):
            self._show_progress(round_index + position / len(active))
            if self._plan.soak and position:
                self._bench.cool()
            self._take_window(index, round_index, self._idle)

    def _take_window(self, index: int, round_index: int, idle: Window) -> None:
        rounds = self._rounds[index]
        while True:
            window = self._keep(self._bench.measure(self._plan, index, round_index))
            is_clean = rounds.add(window, self._plan, idle)
            if is_clean or rounds.failure or _out_of_reruns(rounds) or self._plan.soak:
                return
            self._bench.cool()

    def _keep(self, window: Window) -> Window:
        self._store.add_window(self._plan.id, window)
        self._raw.windows.append(window)
        return window

    def _active(self) -> list[int]:
        """The variants that more rounds could still help."""
        return [
            index
            for index, rounds in enumerate(self._rounds)
            if not rounds.failure and (rounds.clean or not _out_of_reruns(rounds))
        ]

    def _wants_round(self, done: int, active: list[int]) -> bool:
        if self._plan.rounds is None and all(_is_settled(self._rounds[i]) for i in active):
            return False
        return done < self._expected_rounds()

    def _expected_rounds(self) -> int:
        """The most that the run can take: adaptive stopping may end it sooner."""
        within_cap = int(self._cap_s / self._round_s)
        if self._bench.options.max_seconds:
            return max(1, min(within_cap, self._plan.rounds or within_cap))
        return self._plan.rounds or max(MIN_ROUNDS, within_cap)

    def _show_progress(self, rounds_done: float) -> None:
        expected = self._expected_rounds()
        remaining_s = (expected - rounds_done) * self._round_s
        self._bench.publisher.advance(fraction=rounds_done / expected, remaining_s=remaining_s)

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._started_s


def _out_of_reruns(rounds: Rounds) -> bool:
    return len(rounds.spoiled) > _RERUNS_PER_VARIANT


def _is_settled(rounds: Rounds) -> bool:
    return is_tight(rounds.values("energy")) and is_tight(rounds.values("throughput"))
