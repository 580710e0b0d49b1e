"""The one measuring loop: rounds of windows, in an order that favours no variant."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from edge.analyse.document import Analysis
from edge.analyse.series import Series
from edge.bench.bench import Bench
from edge.board import cpufreq
from edge.records.doubts import Doubt
from edge.records.raw import Plan, RawRun, Window

T = TypeVar("T")

_RERUNS_PER_VARIANT = 3
_IDLE_EVERY_S = 120.0  # where an idle window is costly, or tells little

_COOL_C = 60.0  # well clear of throttling, which starts at 80 °C
_NEVER_COOL_C = 70.0
_START_MARGIN_C = 3.0
_COOLING_LIMIT_S = 45.0
_COOLING_STEP_S = 1.0
# A board that sheds less than this in that time is as cool as it will get.
_PROGRESS_C, _PROGRESS_S = 0.5, 5.0


def balanced_order(items: Sequence[T], round_index: int) -> list[T]:
    """The rows of a Williams square, each followed by its mirror image.

    A row and its mirror give every item the same mean place, so a steady drift falls on all alike.
    Over the whole square, each item follows each other one equally often.
    """
    count, (shift, is_mirror) = len(items), divmod(round_index, 2)
    steps = ((place + 1) // 2 * (1 if place % 2 else -1) for place in range(count))
    row = [items[(step + shift) % count] for step in steps]
    return row[::-1] if is_mirror else row


class Schedule:
    """`on_window` hears of each window as it ends, and returns any doubts of its own about it."""

    def __init__(
        self, bench: Bench, plan: Plan, on_window: Callable[[Window], list[Doubt] | None]
    ) -> None:
        self.analysis = Analysis(RawRun(plan=plan, evaluations=bench.evaluations))
        self.rounds = 0
        self._bench = bench
        self._on_window = on_window
        self._rested_s: float | None = None
        self._cool_c: float | None = None

    def active(self) -> list[int]:
        """The variants that more rounds could still help."""
        return [
            index
            for index, series in enumerate(self.analysis.series)
            if not series.failure and (series.clean or not _out_of_reruns(series))
        ]

    def take_round(self, indices: Sequence[int], paired: bool = False) -> None:
        plan = self.analysis.plan
        self._cool()
        if self._wants_rest(paired):
            self.rest()
        for place, index in enumerate(balanced_order(indices, self.rounds)):
            if plan.soak and place:
                self._cool()
            while self._keep(self._bench.measure(plan, index, self.rounds, paired)):
                if plan.soak or _out_of_reruns(self.analysis.series[index]):
                    break
                self._cool()
        self.rounds += 1

    def rest(self, seconds: float | None = None) -> list[Doubt]:
        """Take an idle window, and another if it is spoiled. Returns what spoiled the last."""
        doubts = self._keep(self._bench.rest(self.rounds, seconds))
        doubts = doubts and self._keep(self._bench.rest(self.rounds, seconds))
        self._rested_s = None if doubts and not cpufreq.holds_its_clock() else time.monotonic()
        return doubts

    def _wants_rest(self, paired: bool) -> bool:
        """Every round, unless there is no sensor to read or a held clock to wait for."""
        if paired:  # a ratio needs no idle power, but the check of the sensor does
            return self.analysis.meter.sees_the_board and not self.rounds
        if self._rested_s is None or time.monotonic() - self._rested_s >= _IDLE_EVERY_S:
            return True
        return self.analysis.meter.sees_the_board and not cpufreq.holds_its_clock()

    def _keep(self, window: Window) -> list[Doubt]:
        known = self._on_window(window) or []
        self.analysis.raw.windows.append(window)
        return self.analysis.add(window, known)

    def _cool(self) -> None:
        """Wait, for a bounded time, until the board has shed the last windows' heat."""
        lowest_c = float("inf")
        started_s = progressed_s = time.monotonic()
        while (health := self._bench.sampler.latest_health()) and (now_c := health.temperature_c):
            if self._cool_c is None:
                self._cool_c = min(max(_COOL_C, now_c + _START_MARGIN_C), _NEVER_COOL_C)
            now_s = time.monotonic()
            if now_c <= lowest_c - _PROGRESS_C:
                lowest_c, progressed_s = now_c, now_s
            gave_up = now_s - progressed_s >= _PROGRESS_S or now_s - started_s >= _COOLING_LIMIT_S
            if now_c <= self._cool_c or gave_up:
                return
            state = f"{now_c:.0f} °C, waiting for {self._cool_c:.0f} °C"
            self._bench.publisher.begin(phase="cooling", subject=state)
            time.sleep(_COOLING_STEP_S)


def _out_of_reruns(series: Series) -> bool:
    return len(series.spoiled) > _RERUNS_PER_VARIANT
