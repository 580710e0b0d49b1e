"""Samples power and health on the monotonic clock, on a thread each."""

import math
import random
import threading
import time
from contextlib import closing
from typing import Self, TypeVar

from edge.errors import DeviceError
from edge.meter.health import read_health
from edge.meter.source import ClippedError, PowerSource
from edge.meter.span import longest_brief_gap_s, spanning
from edge.records.board import Health, Meter, PowerFault, PowerSample, Trace

Timed = TypeVar("Timed", PowerSample, PowerFault, Health)

HEALTH_PERIOD_S = 1.0
LONGEST_WINDOW_S = 7200.0
_HISTORY_S = 1.1 * LONGEST_WINDOW_S
_GOLDEN = (math.sqrt(5) - 1) / 2
_STOP_WAIT_S = 0.5


def sample_period_s(usual_s: float, fps: float | None) -> float:
    """A period near the usual one, whose samples spread evenly over the phases of a frame.

    Fractions approximate a whole number ± the golden ratio worse than any other number, so with
    that ratio between the two periods no pattern of samples and frames repeats.
    """
    if fps is None or not usual_s:
        return usual_s
    frame_s = 1 / fps
    whole = math.floor(max(frame_s / usual_s, usual_s / frame_s))
    ratios = (whole + _GOLDEN, whole + 1 - _GOLDEN)
    periods = [frame_s / ratio if frame_s > usual_s else frame_s * ratio for ratio in ratios]
    return min(periods, key=lambda period_s: abs(period_s - usual_s))


def dither_s(meter: Meter, fps: float | None) -> float:
    """The longest random delay of a read. Flat out, frames have a period that nobody chose."""
    return 0.7 * meter.period_s if meter.instants and fps is None else 0.0


class Sampler:
    """Keeps enough samples for the longest window. It closes the source when it ends."""

    def __init__(self, source: PowerSource):
        self.meter = source.meter
        self._source = source
        self.pace(None)
        self._power: list[PowerSample] = []
        self._faults: list[PowerFault] = []
        self._health: list[Health] = []
        self._sampled = threading.Condition()
        self._health_wanted = threading.Event()
        self._stopping = threading.Event()
        # Daemon threads, so that a read that never returns cannot keep the process alive.
        self._threads = [
            threading.Thread(target=loop, daemon=True)
            for loop in (self._sample_power, self._sample_health)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._health_wanted.set()
        for thread in self._threads:
            thread.join(_STOP_WAIT_S)

    def pace(self, fps: float | None) -> None:
        self._period_s = sample_period_s(self.meter.period_s, fps)
        self._dither_s = dither_s(self.meter, fps)

    def trace(self, start_s: float, end_s: float) -> Trace:
        """All that was sampled between two times. It waits briefly for the samples after them."""
        self._health_wanted.set()
        with self._sampled:
            self._sampled.wait_for(lambda: self._has_passed(end_s), self._patience_s())
            return Trace(
                power=spanning(self._power, start_s, end_s),
                faults=[fault for fault in self._faults if start_s <= fault.time_s <= end_s],
                health=spanning(self._health, start_s, end_s),
            )

    def latest_power_w(self) -> float | None:
        """The sensor's own figure, or None once it is stale."""
        with self._sampled:
            fresh = _reaches(self._power, time.monotonic() - self._patience_s())
            return self._power[-1].power_w if fresh else None

    def latest_health(self) -> Health | None:
        with self._sampled:
            return self._health[-1] if self._health else None

    def forget_before(self, time_s: float) -> None:
        with self._sampled:
            self._power[:] = spanning(self._power, time_s, float("inf"))
            self._health[:] = spanning(self._health, time_s, float("inf"))
            self._faults[:] = [fault for fault in self._faults if fault.time_s >= time_s]

    def _patience_s(self) -> float:
        return self.meter.lag_s + longest_brief_gap_s(self.meter)

    def _has_passed(self, time_s: float) -> bool:
        has_power = not self.meter.period_s or _reaches(self._power, time_s)
        return has_power and _reaches(self._health, time_s)

    def _sample_power(self) -> None:
        with closing(self._source):
            tick_s = due_s = time.monotonic()
            while self._period_s and not self._stopping.wait(due_s - time.monotonic()):
                self._read_power()
                # After a slow read, skip to the next tick: the phases stay evenly spread.
                missed = (time.monotonic() - due_s) // self._period_s
                tick_s += (missed + 1) * self._period_s
                due_s = tick_s + random.uniform(0, self._dither_s)

    def _read_power(self) -> None:
        asked_s = time.monotonic()
        try:
            power_w = self._source.read()
        except DeviceError as error:
            clipped = isinstance(error, ClippedError)
            self._keep(self._faults, PowerFault(asked_s - self.meter.lag_s, str(error), clipped))
            return
        answered_s = time.monotonic()
        # Nobody can say which moment the answer to a read that hung describes.
        if answered_s - asked_s <= longest_brief_gap_s(self.meter):
            self._keep(self._power, PowerSample(answered_s - self.meter.lag_s, power_w))

    def _sample_health(self) -> None:
        while not self._stopping.is_set():
            self._keep(self._health, read_health())
            self._health_wanted.wait(HEALTH_PERIOD_S)
            self._health_wanted.clear()

    def _keep(self, history: list[Timed], sample: Timed) -> None:
        with self._sampled:
            history.append(sample)
            if sample.time_s - history[0].time_s > 1.25 * _HISTORY_S:
                oldest_s = sample.time_s - _HISTORY_S
                history[:] = [kept for kept in history if kept.time_s >= oldest_s]
            self._sampled.notify_all()


def _reaches(history: list[Timed], time_s: float) -> bool:
    return bool(history) and history[-1].time_s >= time_s
