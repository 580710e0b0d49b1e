"""The conditions that keep a window out of the figures."""

import math
from itertools import pairwise
from statistics import fmean, variance

from edge.meter.span import LEAST_SAMPLES, Wattmeter, spanning
from edge.records.board import EARLIER_SHIFT, Health, Throttle
from edge.records.doubts import Doubt, Kind
from edge.records.raw import Plan, Window

_MOST_CPU_WAIT = 0.10  # of the window
MOST_OTHER_CORES = 0.25

_FULL = 0.9  # of all cores
_MOST_LOST = 0.10  # of the window, to a stall
_LEAST_STALL_S = 0.2  # a virtual machine's host takes less than this all the time
_MOST_THROTTLED = 0.01  # of the window
_LEAST_SUSPEND_S = 0.01
_LOADED_CORES = 0.5
_LEAST_RISE = 0.05  # one busy core adds half or more on every Pi
_RISE_ERRORS = 4


def spoilers(window: Window, plan: Plan, meter: Wattmeter, idle: Window | None) -> list[Doubt]:
    """None for a clean window. `idle` is the latest idle window."""
    kinds = [*supply_and_heat(window, plan), _load(window, plan, meter), _held_back(window, plan)]
    of_sensor = meter.doubt(window) or _blindness(window, plan, idle)
    return [*(kind.doubt() for kind in kinds if kind), *filter(None, [of_sensor])]


def is_loaded(window: Window) -> bool:
    """Whether any sensor that sees the board must read more than at idle."""
    wanted_s = window.work.cpu_s + (window.work.cpu_wait_s or 0.0) if window.work else 0.0
    return wanted_s >= _LOADED_CORES * window.duration_s


def _blindness(window: Window, plan: Plan, idle: Window | None) -> Doubt | None:
    """Why the sensor cannot have seen this window's work."""
    if idle is None or window.work is None or (plan.commands and not is_loaded(window)):
        return None
    loaded_w, idle_w = _readings(window), _readings(idle)
    if len(set(loaded_w)) == 1 and set(loaded_w) == set(idle_w):
        return Kind.SENSOR_STUCK.doubt(sensor=plan.meter.source)
    if plan.method < 2 or not is_loaded(window) or others_draw(idle):
        return None
    if min(len(loaded_w), len(idle_w)) < LEAST_SAMPLES:
        return None
    rise_w = fmean(loaded_w) - fmean(idle_w)
    error_w = math.sqrt(sum(variance(each) / len(each) for each in (loaded_w, idle_w)))
    if rise_w > max(_LEAST_RISE * fmean(idle_w), _RISE_ERRORS * error_w):
        return None
    return Kind.SENSOR_BLIND.doubt(sensor=plan.meter.source)


def others_draw(window: Window) -> bool:
    """Whether a meter would see other processes' work."""
    return window.other_cpu_s > MOST_OTHER_CORES * window.duration_s


def throttled_by_heat(health: Health, plan: Plan) -> bool:
    if health.throttle_bits is not None:
        return means_heat(health.throttle_bits)
    limit_c = plan.profile.throttle_c
    return limit_c is not None and (health.temperature_c or 0.0) >= limit_c


def means_heat(bits: int) -> bool:
    # A low supply throttles too, and a fan would not cure that.
    slowed = bits & (Throttle.CAPPED | Throttle.THROTTLED) and not bits & Throttle.UNDERVOLTAGE
    return bool(slowed or bits & Throttle.SOFT_LIMIT)


def supply_and_heat(window: Window, plan: Plan) -> list[Kind | None]:
    samples = spanning(window.trace.health, window.start_s, window.end_s)
    words = [health.throttle_bits for health in samples if health.throttle_bits is not None]
    # An event between two samples shows only as a flag of history that was not set before.
    brief = [(after & ~before) >> EARLIER_SHIFT for before, after in pairwise(words)]
    low = any(bits & Throttle.UNDERVOLTAGE for bits in words + brief)
    hot = any(map(means_heat, brief)) or any(throttled_by_heat(each, plan) for each in samples)
    return [Kind.UNDERVOLTAGE if low else None, Kind.HEAT if hot and not plan.soak else None]


def _load(window: Window, plan: Plan, meter: Wattmeter) -> Kind | None:
    # A worker's threads can also queue behind one another, which is its own cost.
    waited_s = min((window.work and window.work.cpu_wait_s) or 0.0, window.other_cpu_s)
    # A command's processes come and go, so their waits are unknown: a full board stands for them.
    is_full = window.other_cpu_s + (window.work.cpu_s if window.work else 0.0) > (
        _FULL * plan.machine.cores * window.duration_s
    )
    is_crowded = bool(plan.commands) and is_full and is_loaded(window) and others_draw(window)
    if is_crowded or waited_s > _MOST_CPU_WAIT * window.duration_s:
        return Kind.CROWDED
    return Kind.OTHERS_DRAW if meter.sees_the_board and others_draw(window) else None


def _held_back(window: Window, plan: Plan) -> Kind | None:
    if (work := window.work) is None or window.variant is None:
        return None
    if work.suspended_s > _LEAST_SUSPEND_S:
        return Kind.SUSPEND
    if work.allowed_cores and work.allowed_cores < plan.variants[window.variant].threads:
        return Kind.TOO_FEW_CORES
    if work.throttled_s > _MOST_THROTTLED * window.duration_s:
        return Kind.CPU_QUOTA
    lost_s = work.stalled_s - (work.cpu_wait_s or 0.0)  # queueing is other processes' doing
    is_stalled = lost_s > max(_LEAST_STALL_S, min(1.0, _MOST_LOST * window.duration_s))
    return Kind.STALL if is_stalled or work.was_stopped else None


def _readings(window: Window) -> list[float]:
    samples = window.trace.power
    return [sample.power_w for sample in samples if window.start_s <= sample.time_s <= window.end_s]
