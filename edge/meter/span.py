"""The joules of a span, and the other load on the board during it."""

import os
import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeVar

import psutil

from edge.records.board import BoardProfile, Estimate, Health, Meter, PmicFit, PowerSample, Span
from edge.records.doubts import Doubt, Kind

Timed = TypeVar("Timed", PowerSample, Health)

LEAST_SAMPLES = 3
_SENSOR_WINDOW_S = 1.5
# A sensor that reads instants sees a burst or misses it, so it needs many more samples.
_INSTANTS_WINDOW_S = 2.5
_BRIEF_GAP_S = 0.5
_BRIEF_GAP_PERIODS = 8
_CPU_TIME_STEP_S = 0.01
_time_of = attrgetter("time_s")


class Load(NamedTuple):
    """The work done in a span. Only the estimate needs to be told."""

    cpu_s: float = 0.0
    busy_s: float = 0.0  # for how long any thread worked
    threads: int = 1
    has_camera: bool = False
    max_mhz: float | None = None


class Wattmeter(Protocol):
    """Turns spans into joules at the board's input."""

    sees_the_board: bool  # so other processes and a governor's idle clock are in its watts
    window_s: float  # the shortest window that it serves well
    fit: Estimate | PmicFit | None  # the part of the board profile that its watts rest on
    idle_w: float | None  # where that is not measured

    def energy_j(self, span: Span, load: Load) -> float | None:
        """None where `doubt` gives a reason."""

    def doubt(self, span: Span) -> Doubt | None: ...

    def curve_w(self, span: Span, load: Load) -> list[tuple[float, float]]:
        """(time_s, watts) for a plot."""

    def power_w(self, sensed_w: float | None, busy_share: float, mhz: float | None) -> float | None:
        """At one moment, with that share of all cores busy. None while a sensor is silent."""


class Sensed:
    sees_the_board = True
    idle_w: float | None = None

    def __init__(self, meter: Meter, profile: BoardProfile) -> None:
        self._meter = meter
        self._line = (meter.basis == "derived" and profile.pmic) or PmicFit(1.0, 0.0)
        self.fit: Estimate | PmicFit | None = profile.pmic if meter.basis == "derived" else None
        self.window_s = _INSTANTS_WINDOW_S if meter.instants else _SENSOR_WINDOW_S

    def energy_j(self, span: Span, load: Load) -> float | None:
        if span.duration_s <= 0 or self.doubt(span):
            return None
        return self._input_w(mean_reading_w(span)) * span.duration_s

    def doubt(self, span: Span) -> Doubt | None:
        start_s, end_s = span.start_s, span.end_s
        faults = [fault for fault in span.trace.faults if start_s <= fault.time_s <= end_s]
        if clipped := [fault for fault in faults if fault.clipped]:
            return Kind.SENSOR_FAULT.doubt(cause=clipped[0].message)
        times = [sample.time_s for sample in spanning(span.trace.power, start_s, end_s)]
        count = sum(start_s <= time_s <= end_s for time_s in times)
        gap_s = max(b - a for a, b in pairwise([start_s, *times, end_s]))
        if gap_s > longest_brief_gap_s(self._meter) or len(faults) > count:
            if faults:
                return Kind.SENSOR_FAULT.doubt(cause=faults[0].message)
            return Kind.SENSOR_SILENT.doubt()
        return Kind.TOO_FEW_SAMPLES.doubt() if count < LEAST_SAMPLES else None

    def curve_w(self, span: Span, load: Load) -> list[tuple[float, float]]:
        return [(sample.time_s, self._input_w(sample.power_w)) for sample in span.trace.power]

    def power_w(self, sensed_w: float | None, busy_share: float, mhz: float | None) -> float | None:
        return None if sensed_w is None else self._input_w(sensed_w)

    def _input_w(self, sensed_w: float) -> float:
        return self._line.slope * sensed_w + self._line.offset_w


class OtherLoad:
    """CPU time used by all but this run. Mark it at each end, with the workers' own CPU time."""

    def __init__(self) -> None:
        self._marks: list[tuple[float, float]] = []

    def mark(self, worker_cpu_s: float = 0.0) -> None:
        others_s = board_cpu_s() - sum(os.times()[:4]) - worker_cpu_s
        self._marks[1:] = [(time.monotonic(), others_s)]

    def cpu_s(self, duration_s: float) -> float:
        """Scaled to the span, since our marks come a little after the worker's."""
        (first_s, first_cpu_s), (last_s, last_cpu_s) = self._marks
        # The kernel reports in steps, and one step would be all of a very short span.
        beyond_rounding_s = last_cpu_s - first_cpu_s - _CPU_TIME_STEP_S
        return max(0.0, beyond_rounding_s) * duration_s / max(last_s - first_s, duration_s)


def board_cpu_s() -> float:
    """Only its differences have a meaning. A Pi's kernel counts idle time exactly, not busy."""
    board = psutil.cpu_times()
    return (os.cpu_count() or 1) * time.monotonic() - board.idle - board.iowait - board.steal


def spanning(samples: Sequence[Timed], start_s: float, end_s: float) -> list[Timed]:
    """The samples between two times, and the nearest one beyond each."""
    first = max(0, bisect_right(samples, start_s, key=_time_of) - 1)
    return list(samples[first : bisect_left(samples, end_s, key=_time_of) + 1])


def integrate(samples: Sequence[PowerSample], start_s: float, end_s: float) -> float:
    """Joules under straight lines through the samples, held level past the first and the last."""
    near = [(sample.time_s, sample.power_w) for sample in spanning(samples, start_s, end_s)]
    inside = [point for point in near if start_s <= point[0] <= end_s]
    points = [(start_s, interpolate(near, start_s)), *inside, (end_s, interpolate(near, end_s))]
    return sum((t1 - t0) * (w0 + w1) / 2 for (t0, w0), (t1, w1) in pairwise(points))


def mean_reading_w(span: Span) -> float:
    return integrate(span.trace.power, span.start_s, span.end_s) / span.duration_s


def longest_brief_gap_s(meter: Meter) -> float:
    return max(_BRIEF_GAP_S, _BRIEF_GAP_PERIODS * meter.period_s)


def interpolate(points: Sequence[tuple[float, float]], x: float) -> float:
    if x <= points[0][0]:
        return points[0][1]
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 < x <= x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return points[-1][1]
