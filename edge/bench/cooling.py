"""Waits, for a bounded time, until the board has shed the last round's heat."""

import time
from collections.abc import Callable

from edge.meter.sampler import Sampler

_COOL_C = 60.0  # well clear of throttling, which starts at 80 °C
_NEVER_COOL_C = 70.0
_START_MARGIN_C = 3.0
_LIMIT_S = 45.0
_STEP_S = 1.0
# A board that sheds less than this in _STALL_S is as cool as it will get.
_PROGRESS_C = 0.5
_STALL_S = 5.0


class Cooling:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._target_c: float | None = None

    def wait(self, on_step: Callable[[str], None]) -> None:
        lowest_c = float("inf")
        started_s = progressed_s = time.monotonic()
        while (now_c := self._temperature_c()) is not None:
            if self._target_c is None:
                self._target_c = min(max(_COOL_C, now_c + _START_MARGIN_C), _NEVER_COOL_C)
            now_s = time.monotonic()
            if now_c <= lowest_c - _PROGRESS_C:
                lowest_c, progressed_s = now_c, now_s
            gave_up = now_s - progressed_s >= _STALL_S or now_s - started_s >= _LIMIT_S
            if now_c <= self._target_c or gave_up:
                return
            on_step(f"{now_c:.0f} °C, waiting for {self._target_c:.0f} °C")
            time.sleep(_STEP_S)

    def _temperature_c(self) -> float | None:
        health = self._sampler.latest_health()
        return health.temperature_c if health else None
