"""The conditions that keep a window out of the figures."""

from itertools import pairwise

from edge.analyse.energy import sensor_problem, spanning
from edge.records.board import EARLIER_SHIFT, Health, Throttle
from edge.records.raw import Plan, Window

_MOST_CPU_WAIT = 0.10  # of the window
MOST_OTHER_CORES = 0.25

UNDERVOLTAGE = "the supply voltage dropped too low: use a 5 V 5 A supply and a short, thick cable"
HEAT = "the CPU was throttled by heat: fit a fan or heatsink, or let the board cool"
STUCK = "the power sensor is stuck, the same idle as under load: check its wiring and restart it"
CROWDED = "other processes took the CPU: stop them while measuring (`top` lists them)"
OTHERS_DRAW = "other processes drew power too: stop them while measuring (`top` lists them)"


def spoilers(window: Window, plan: Plan, idle: Window | None) -> list[str]:
    """Each cause with its fix; none for a clean window. `idle` is the round's idle window."""
    causes = [*_supply_and_heat(window, plan), _sensor(window, plan, idle), _load(window, plan)]
    return [cause for cause in causes if cause]


def is_stuck(window: Window, idle: Window | None) -> bool:
    if idle is None or window.work is None:
        return False
    loaded_w, idle_w = _readings(window), _readings(idle)
    return len(loaded_w) == 1 and loaded_w == idle_w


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


def _supply_and_heat(window: Window, plan: Plan) -> list[str | None]:
    samples = spanning(window.trace.health, window.start_s, window.end_s)
    words = [health.throttle_bits for health in samples if health.throttle_bits is not None]
    # An event between two samples shows only as a flag of history that was not set before.
    brief = [(after & ~before) >> EARLIER_SHIFT for before, after in pairwise(words)]
    low = any(bits & Throttle.UNDERVOLTAGE for bits in words + brief)
    hot = any(map(means_heat, brief)) or any(throttled_by_heat(each, plan) for each in samples)
    return [UNDERVOLTAGE if low else None, HEAT if hot and not plan.soak else None]


def _sensor(window: Window, plan: Plan, idle: Window | None) -> str | None:
    if plan.meter.basis == "estimated":
        return None
    problem = sensor_problem(window.trace, window.start_s, window.end_s, plan.meter)
    return problem or (STUCK if is_stuck(window, idle) else None)


def _load(window: Window, plan: Plan) -> str | None:
    # A worker with more threads than cores queues behind itself, which is its own cost.
    waited_s = min((window.work and window.work.cpu_wait_s) or 0.0, window.other_cpu_s)
    if waited_s > _MOST_CPU_WAIT * window.duration_s:
        return CROWDED
    return OTHERS_DRAW if plan.meter.basis != "estimated" and others_draw(window) else None


def _readings(window: Window) -> set[float]:
    samples = window.trace.power
    return {sample.power_w for sample in samples if window.start_s <= sample.time_s <= window.end_s}
