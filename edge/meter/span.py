"""Joules: the integral of a sensor's samples, or the board profile's estimate from CPU time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from statistics import fmean
from typing import TypeVar

from edge.records.board import BoardProfile, Estimate, Health, Meter, PmicFit, PowerSample, Trace
from edge.records.doubts import Doubt, Kind
from edge.records.raw import Plan, Window

Timed = TypeVar("Timed", PowerSample, Health)

LEAST_SAMPLES = 3
_BRIEF_GAP_S = 0.5
_BRIEF_GAP_PERIODS = 8
_time_of = attrgetter("time_s")


def spanning(samples: Sequence[Timed], start_s: float, end_s: float) -> list[Timed]:
    """The samples between two times, and the nearest one beyond each."""
    first = max(0, bisect_right(samples, start_s, key=_time_of) - 1)
    return list(samples[first : bisect_left(samples, end_s, key=_time_of) + 1])


def integrate(samples: Sequence[PowerSample], start_s: float, end_s: float) -> float:
    """Joules under straight lines through the samples, held level past the first and the last."""
    near = [(sample.time_s, sample.power_w) for sample in spanning(samples, start_s, end_s)]
    inside = [point for point in near if start_s <= point[0] <= end_s]
    points = [(start_s, _interpolate(near, start_s)), *inside, (end_s, _interpolate(near, end_s))]
    return sum((t1 - t0) * (w0 + w1) / 2 for (t0, w0), (t1, w1) in pairwise(points))


def input_power_w(raw_w: float, meter: Meter, profile: BoardProfile) -> float:
    if meter.source == "pmic" and profile.pmic:
        return profile.pmic.slope * raw_w + profile.pmic.offset_w
    return raw_w


def coefficients_of(plan: Plan) -> Estimate | PmicFit | None:
    """The part of the board profile that the run's watts rest on."""
    if plan.meter.basis == "estimated":
        return plan.profile.estimate
    return plan.profile.pmic if plan.meter.basis == "derived" else None


def estimate_power_w(estimate: Estimate, utilisation: float, clock_mhz: float | None) -> float:
    """Board input with that share of all cores (0 to 1) busy."""
    share: float = min(max(utilisation, 0.0), 1.0) ** estimate.exponent
    return estimate.idle_w + estimate.load_w * share * _clock_factor(estimate, clock_mhz)


def window_energy_j(window: Window, plan: Plan) -> float | None:
    """None where the sensor cannot be trusted."""
    if plan.meter.basis != "estimated":
        return _sensed_energy_j(window.trace, window.start_s, window.end_s, plan)
    return estimated_energy_j(window, plan, plan.profile.estimate)


def estimated_energy_j(window: Window, plan: Plan, estimate: Estimate) -> float:
    clock_w = plan.profile.top_clock_idle_w * _clock_share(estimate, window_clock_mhz(window))
    if window.work is None or window.variant is None:
        return (estimate.idle_w + clock_w) * window.duration_s
    films = plan.frames == "camera" and plan.variants[window.variant].fps is not None
    steady_w = estimate.idle_w + (estimate.camera_w if films else 0.0)
    work_j = _work_energy_j(window, plan, estimate, window.work.cpu_s, window.work.busy_s)
    between_frames_s = max(0.0, window.duration_s - window.work.busy_s)
    return steady_w * window.duration_s + clock_w * between_frames_s + work_j


def estimated_idle_w(plan: Plan) -> float:
    is_pinned = plan.machine.governor == "performance"
    return plan.profile.estimate.idle_w + (plan.profile.top_clock_idle_w if is_pinned else 0.0)


def setup_energy_j(window: Window, plan: Plan) -> float | None:
    """What loading the model and warming up cost, before the window began."""
    if window.work is None:
        return None
    end_s = window.start_s - window.work.settling_s
    if plan.meter.basis != "estimated":
        return _sensed_energy_j(window.trace, window.work.load_start_s, end_s, plan)
    duration_s = end_s - window.work.load_start_s
    estimate = plan.profile.estimate
    work_j = _work_energy_j(window, plan, estimate, window.work.setup_cpu_s, duration_s)
    return estimate.idle_w * duration_s + work_j


def longest_brief_gap_s(meter: Meter) -> float:
    return max(_BRIEF_GAP_S, _BRIEF_GAP_PERIODS * meter.period_s)


def sensor_problem(trace: Trace, start_s: float, end_s: float, meter: Meter) -> Doubt | None:
    """Why the samples between two times give no joules."""
    faults = [fault for fault in trace.faults if start_s <= fault.time_s <= end_s]
    if clipped := [fault for fault in faults if fault.clipped]:
        return Kind.SENSOR_FAULT.doubt(cause=clipped[0].message)
    times = [sample.time_s for sample in spanning(trace.power, start_s, end_s)]
    count = sum(start_s <= time_s <= end_s for time_s in times)
    gap_s = max(b - a for a, b in pairwise([start_s, *times, end_s]))
    if gap_s > longest_brief_gap_s(meter) or len(faults) > count:
        if faults:
            return Kind.SENSOR_FAULT.doubt(cause=faults[0].message)
        return Kind.SENSOR_SILENT.doubt()
    return Kind.TOO_FEW_SAMPLES.doubt() if count < LEAST_SAMPLES else None


def window_clock_mhz(window: Window) -> float | None:
    """The mean clock within the window or, if it was too short to sample, on either side of it."""
    near = [h for h in spanning(window.trace.health, window.start_s, window.end_s) if h.clock_mhz]
    inside = [health for health in near if window.start_s <= health.time_s <= window.end_s]
    return fmean(health.clock_mhz or 0.0 for health in inside or near) if near else None


def _sensed_energy_j(trace: Trace, start_s: float, end_s: float, plan: Plan) -> float | None:
    if end_s <= start_s or sensor_problem(trace, start_s, end_s, plan.meter):
        return None
    mean_w = integrate(trace.power, start_s, end_s) / (end_s - start_s)
    return input_power_w(mean_w, plan.meter, plan.profile) * (end_s - start_s)


def _work_energy_j(
    window: Window, plan: Plan, estimate: Estimate, cpu_s: float, busy_s: float
) -> float:
    """Joules above idle. The curve applies while frames are worked on, so duty enters linearly."""
    variant = plan.variants[window.variant or 0]
    cores = plan.machine.cores
    parallelism = min(max(cpu_s / busy_s if busy_s else 1.0, 1.0), variant.threads, cores)
    clock_mhz = window_clock_mhz(window) or variant.max_mhz
    active_w = estimate_power_w(estimate, parallelism / cores, clock_mhz) - estimate.idle_w
    return active_w * cpu_s / parallelism


def _clock_factor(estimate: Estimate, clock_mhz: float | None) -> float:
    if not clock_mhz or not estimate.volts_by_mhz:
        return 1.0
    top_mhz, top_volts = estimate.volts_by_mhz[-1]
    return (_interpolate(estimate.volts_by_mhz, clock_mhz) / top_volts) ** 2 * clock_mhz / top_mhz


def _clock_share(estimate: Estimate, clock_mhz: float | None) -> float:
    """0 at the lowest clock, and 1 at the top one."""
    if not clock_mhz or len(estimate.volts_by_mhz) < 2:
        return 0.0
    lowest = _clock_factor(estimate, estimate.volts_by_mhz[0][0])
    return min(max(0.0, _clock_factor(estimate, clock_mhz) - lowest) / (1 - lowest or 1), 1.0)


def _interpolate(points: Sequence[tuple[float, float]], x: float) -> float:
    if x <= points[0][0]:
        return points[0][1]
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 < x <= x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return points[-1][1]
