"""What a worker does for one window: load, warm up, run between two marks, and report."""

import os
import signal
from array import array
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any, NamedTuple

from edge.board import cpu, cpufreq
from edge.records.raw import Control, Slice, Work
from edge.workloads.control import control_unit
from edge.workloads.workload import STAMPS_PER_FRAME, Timings, Workload

if TYPE_CHECKING:
    from edge.bench.workers import Send

_WARMUP_S = 0.15
_BEAT_S = 0.5
_SLICE_S = 0.015
_CONTROL_TURNS, _CONTROL_TURN_S = 8, 0.01
_PATIENCE_S = 20.0
_WAITING_PATIENCE_S = 60.0  # for a camera to start, or a slow stream's next frame


class Beat(NamedTuple):
    """Sent at the start mark, at the end mark and in between."""

    time_s: float
    images: int
    process_cpu_s: float
    label: str | None
    confidence: float | None


@dataclass(frozen=True)
class WindowJob:
    workload: Workload
    window_s: float
    margin_s: float  # of load outside each mark, so that the samples there are of the same load
    takes_turns: bool = False  # first, a slice each time that the parent says so
    turn_core: int | None = None
    has_control: bool = False

    def __call__(self, send: "Send") -> tuple[float, float, Work]:
        workload = self.workload
        load_start_s, load_start_cpu_s = monotonic(), workload.cpu_s()
        with ExitStack() as stack:
            load_end_s, first_s = workload.prepare(stack, lambda: send(None, _WAITING_PATIENCE_S))
            patience_s = _PATIENCE_S + 10 * first_s
            send(None, patience_s + self.margin_s + cpufreq.longest_hold_s())
            settling_s = _settle() if workload.is_light else 0.0
            workload.begin()
            slices = self._take_turns(send, patience_s + self.margin_s) if self.takes_turns else []
            warmup_s = self.margin_s if slices else max(_WARMUP_S, self.margin_s)
            start_s = end_s = self._run_outside_the_marks(monotonic() + warmup_s)
            timings, hindrances = Timings(start_s), _Hindrances()

            def beat(time_s: float) -> float:
                cpu_s = workload.cpu_s()
                send(Beat(time_s, timings.images, cpu_s, *workload.answer()), patience_s)
                return cpu_s

            start_cpu_s = end_cpu_s = beat(start_s)
            workload.dropped = 0
            progress = []
            stop_s = start_s + self.window_s
            while not timings.images or end_s < stop_s - workload.period_s / 2:
                end_s = workload.run(min(end_s + _BEAT_S, stop_s), timings.stamps_s)
                timings.fold()
                end_cpu_s = beat(end_s)
                progress.append((end_s, timings.images))
            dropped, peak_rss_mb, hindered = (
                workload.dropped,
                workload.peak_rss_mb(),
                hindrances.read(),
            )
            if self.margin_s:
                self._run_outside_the_marks(end_s + self.margin_s)
            control = self._run_control() if self.has_control else None

        quantiles_ms = timings.latency_quantiles_ms()
        # The first call stands in where the stalled frame is the only one.
        usual_s = quantiles_ms[len(quantiles_ms) // 2] / 1000 if timings.images > 2 else first_s
        stalled_s = timings.longest_gap_s - 2 * (workload.period_s + usual_s)
        work = Work(
            load_start_s=load_start_s,
            load_end_s=load_end_s,
            setup_cpu_s=start_cpu_s - load_start_cpu_s,
            images=timings.images,
            dropped=dropped,
            cpu_s=end_cpu_s - start_cpu_s,
            busy_s=timings.busy_s,
            latency_mean_ms=timings.latency_mean_ms(),
            latency_quantiles_ms=quantiles_ms,
            stages_ms=timings.stages_ms(),
            peak_rss_mb=peak_rss_mb,
            progress=progress,
            slowest_ms=round(timings.slowest_ms, 5),
            settling_s=settling_s,
            stalled_s=max(0.0, stalled_s) if workload.is_steady else 0.0,
            slices=slices,
            control=control,
            is_chatty=workload.is_chatty,
            left_processes=workload.left_processes,
            **hindered,
        )
        return start_s, end_s, work

    def _run_outside_the_marks(self, until_s: float) -> float:
        return self.workload.run(until_s, array("d")) if self.workload.is_brief else monotonic()

    def _take_turns(self, send: "Send", patience_s: float) -> list[Slice]:
        allowed = os.sched_getaffinity(0)
        if self.turn_core is not None:  # so that both sides meet the same neighbours
            os.sched_setaffinity(0, [self.turn_core])
        self._frames_ms(_SLICE_S)
        slices = []
        while send.pause(None, patience_s):
            waits_s, cpu_before_s = cpu.cpu_waits_s(), process_time()
            frames_ms = self._frames_ms(_SLICE_S)
            cpu_ms = 1000 * (process_time() - cpu_before_s)
            queued_ms = 1000 * (cpu.longest_wait_since_s(waits_s) or 0.0)
            total_ms = max(sum(frames_ms) - queued_ms, len(frames_ms) * min(frames_ms))
            times_ms = (round(ms, 6) for ms in (min(frames_ms), total_ms, cpu_ms))
            slices.append(Slice(len(frames_ms), *times_ms))
        os.sched_setaffinity(0, allowed)
        return slices

    def _run_control(self) -> Control:
        """After the window, so that neither its time nor its memory is in the figures."""
        unit_ms = control_unit()
        control_ms, frames_ms = [], []
        for _ in range(_CONTROL_TURNS):
            until_s = monotonic() + _CONTROL_TURN_S
            while monotonic() < until_s:
                control_ms.append(unit_ms())
            frames_ms += self._frames_ms(_CONTROL_TURN_S)
        return Control(round(median(control_ms or [unit_ms()]), 6), round(median(frames_ms), 6))

    def _frames_ms(self, seconds: float) -> list[float]:
        stamps_s = array("d")
        self.workload.run(monotonic() + seconds, stamps_s)
        starts_s, ends_s = (
            stamps_s[::STAMPS_PER_FRAME],
            stamps_s[STAMPS_PER_FRAME - 1 :: STAMPS_PER_FRAME],
        )
        return [1000 * (end - start) for start, end in zip(starts_s, ends_s, strict=True)]


class _Hindrances:
    """What has kept this process from the CPU since it was made, as fields of Work."""

    def __init__(self) -> None:
        self._waits_s = cpu.cpu_waits_s()
        self._suspended_s, self._throttled_s = cpu.suspended_s(), cpu.throttled_s()
        self._resumptions: list[int] = []
        signal.signal(signal.SIGCONT, lambda number, _: self._resumptions.append(number))

    def read(self) -> dict[str, Any]:
        return {
            "cpu_wait_s": cpu.longest_wait_since_s(self._waits_s),
            "was_stopped": bool(self._resumptions),
            "suspended_s": max(0.0, round(cpu.suspended_s() - self._suspended_s, 3)),
            "throttled_s": cpu.throttled_s() - self._throttled_s,
            "allowed_cores": cpu.usable_cores(),
        }


def _settle() -> float:
    """Loading has raised the clock, which a light stream would never do. Returns the wait."""
    began_s = monotonic()
    cpufreq.settle()
    return monotonic() - began_s
