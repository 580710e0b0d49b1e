"""Cold against sustained throughput over one long window."""

from edge.analyse.rounds import Taken
from edge.analyse.spoilage import throttled_by_heat
from edge.records.raw import Plan
from edge.records.results import Soak

_COLD_S = 10.0
_SUSTAINED_SHARE = 0.25


def soak_of(taken: Taken, plan: Plan) -> Soak | None:
    window = taken.window
    marks = [(window.start_s, 0), *taken.work.progress]
    if len(marks) < 3:
        return None
    cold_end_s = window.start_s + min(_COLD_S, taken.window.duration_s * _SUSTAINED_SHARE)
    sustained_start_s = window.end_s - taken.window.duration_s * _SUSTAINED_SHARE
    cold_end = next(mark for mark in marks[1:] if mark[0] >= cold_end_s)
    sustained_start = next(mark for mark in reversed(marks[:-1]) if mark[0] <= sustained_start_s)
    throttled_s = (
        max(0.0, health.time_s - window.start_s)
        for health in window.trace.health
        if throttled_by_heat(health, plan)
    )
    return Soak(
        cold_ips=_rate_ips(marks[0], cold_end),
        sustained_ips=_rate_ips(sustained_start, marks[-1]),
        throttled_after_s=next(throttled_s, None),
    )


def _rate_ips(first: tuple[float, int], last: tuple[float, int]) -> float:
    return (last[1] - first[1]) / (last[0] - first[0])
