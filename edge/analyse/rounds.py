"""Sorts a run's windows into clean, spoiled and failed, and reads each one's figures."""

from dataclasses import dataclass, field
from typing import Literal

from edge.analyse.spoilage import is_loaded, spoilers
from edge.meter.span import window_energy_j
from edge.records.doubts import Doubt, Kind
from edge.records.raw import Plan, RawRun, Window, Work

Metric = Literal["energy", "throughput", "cpu"]

ENOUGH_CLEAN_ROUNDS = 3
_UNSEEING = (Kind.SENSOR_STUCK, Kind.SENSOR_BLIND)


@dataclass(frozen=True)
class Taken:
    """A window in which the worker did its work."""

    window: Window
    work: Work
    energy_j: float | None

    def figure(self, metric: Metric) -> float | None:
        images = self.work.images
        return {
            "energy": None if self.energy_j is None else self.energy_j / images,
            "throughput": images / self.window.duration_s,
            "cpu": 1000 * self.work.cpu_s / images,
        }[metric]


@dataclass
class Rounds:
    """All that one variant's windows showed."""

    needed: int
    clean: list[Taken] = field(default_factory=list)
    spoiled: list[Taken] = field(default_factory=list)
    causes: list[Doubt] = field(default_factory=list)
    failure: str | None = None

    def add(self, window: Window, plan: Plan, idle: Window | None) -> bool:
        """File a window, and say whether it was clean."""
        if window.work is None:
            self.failure = window.failure
            return False
        causes = spoilers(window, plan, idle)
        self.causes += [cause for cause in causes if cause not in self.causes]
        is_unseen = any(cause.kind in _UNSEEING for cause in causes)
        taken = Taken(window, window.work, None if is_unseen else window_energy_j(window, plan))
        (self.spoiled if causes else self.clean).append(taken)
        return not causes

    @property
    def is_valid(self) -> bool:
        # An interrupted run has few windows, but none of them is in doubt.
        return len(self.clean) >= self.needed or (bool(self.clean) and not self.spoiled)

    @property
    def usable(self) -> list[Taken]:
        """The clean windows. With none, the spoiled ones still show what was seen."""
        return self.clean or self.spoiled

    def values(self, metric: Metric) -> list[float]:
        figures = (taken.figure(metric) for taken in self.usable)
        return [figure for figure in figures if figure is not None]


def new_rounds(plan: Plan, variant: int) -> Rounds:
    failure = plan.models[plan.variants[variant].model].failure
    return Rounds(min(plan.rounds or ENOUGH_CLEAN_ROUNDS, ENOUGH_CLEAN_ROUNDS), failure=failure)


def all_rounds(raw: RawRun) -> list[Rounds]:
    rounds = [new_rounds(raw.plan, index) for index in range(len(raw.plan.variants))]
    idle = None
    for window in raw.windows:
        if window.variant is None:
            idle = window
        else:
            rounds[window.variant].add(window, raw.plan, idle)
    _spread_blindness(rounds)
    return rounds


def _spread_blindness(rounds: list[Rounds]) -> None:
    """A light stream cannot show that the sensor is blind, but the run's heavy windows can."""
    blind = [cause for each in rounds for cause in each.causes if cause.kind is Kind.SENSOR_BLIND]
    if not blind or any(is_loaded(taken.window) for each in rounds for taken in each.clean):
        return
    for each in rounds:
        each.spoiled = [Taken(it.window, it.work, None) for it in each.clean + each.spoiled]
        each.clean = []
        each.causes = list(dict.fromkeys([blind[0], *each.causes]))
