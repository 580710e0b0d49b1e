"""What the board draws and does while no model runs."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from edge.analyse.spoilage import blindness, spoilers
from edge.meter.span import estimated_idle_w, window_energy_j
from edge.records.raw import RawRun, Window


@dataclass(frozen=True)
class Idle:
    power_w: float | None
    power_w_by_round: dict[int, float]
    cpu_percent: float | None

    def power_w_in(self, round_index: int) -> float | None:
        """The round's own figure, so that idle's noise and drift reach the interval."""
        return self.power_w_by_round.get(round_index, self.power_w)


def idle_of(raw: RawRun) -> Idle:
    windows = [window for window in raw.windows if window.variant is None]
    loads = [100 * window.other_cpu_s / window.duration_s for window in windows]
    cpu_percent = fmean(loads) if loads else None
    if raw.plan.meter.basis == "estimated":
        return Idle(estimated_idle_w(raw.plan) or None, {}, cpu_percent)
    rounds: dict[int, list[Window]] = defaultdict(list)
    for window in raw.windows:
        rounds[window.round].append(window)
    by_round = {
        window.round: energy_j / window.duration_s
        for window in windows
        if not spoilers(window, raw.plan, None)
        and not any(blindness(other, raw.plan, window) for other in rounds[window.round])
        and (energy_j := window_energy_j(window, raw.plan)) is not None
    }
    return Idle(fmean(by_round.values()) if by_round else None, by_round, cpu_percent)
