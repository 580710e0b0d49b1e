"""Each variant's windows, round by round, and the paired comparison of two variants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from msgspec.structs import replace

from edge.analyse.spoilage import is_loaded, spoilers
from edge.analyse.statistics import paired_ratio, widening
from edge.meter.sources import wattmeter
from edge.meter.span import Load, Wattmeter
from edge.records.doubts import SHARED, Doubt, Kind
from edge.records.raw import Plan, RawRun, Window, Work
from edge.records.results import Interval, Round, Row

ENOUGH_CLEAN_ROUNDS = 3
_UNSEEING = (Kind.SENSOR_STUCK, Kind.SENSOR_BLIND)

Figure = Callable[[Round], float | None]


@dataclass(frozen=True)
class Measurement:
    """A window in which the worker did its work."""

    window: Window
    work: Work
    energy_j: float | None
    setup_energy_j: float | None = None
    share: float = 1.0  # of the window that counts: the gaps between a command's executions do not

    @property
    def duration_s(self) -> float:
        return self.share * self.window.duration_s

    @property
    def figures(self) -> Round:
        images = self.work.images
        return Round(
            round=self.window.round,
            energy_j_per_image=None if self.energy_j is None else self.energy_j / images,
            throughput_ips=images / self.duration_s,
            cpu_ms_per_image=1000 * self.work.cpu_s / images,
        )


@dataclass
class Series:
    """All that one variant's windows showed."""

    needed: int
    failure: str | None = None
    clean: list[Measurement] = field(default_factory=list)
    spoiled: list[Measurement] = field(default_factory=list)
    causes: list[Doubt] = field(default_factory=list)
    pairs: list[Window] = field(default_factory=list)
    shared_the_machine: bool = False

    @property
    def is_valid(self) -> bool:
        # An interrupted run has few windows, but none of them is in doubt.
        return len(self.clean) >= self.needed or (bool(self.clean) and not self.spoiled)

    @property
    def usable(self) -> list[Measurement]:
        """The clean windows. With none, the spoiled ones still show what was seen."""
        return self.clean or self.spoiled


class Tally:
    """A run's windows, each analysed once, as it is added."""

    def __init__(self, raw: RawRun) -> None:
        self.plan = plan = raw.plan
        self.meter = wattmeter_of(plan)
        needed = min(plan.rounds or ENOUGH_CLEAN_ROUNDS, ENOUGH_CLEAN_ROUNDS)
        self._series = [Series(needed, plan.models[each.model].failure) for each in plan.variants]
        self._idle: Window | None = None
        self.idle_w_by_round: dict[int, float] = {}
        self.idle_cpu_percents: list[float] = []
        for window in raw.windows:
            self.add(window)

    def add(self, window: Window, known: Sequence[Doubt] = ()) -> list[Doubt]:
        """File a window, and return what spoiled it. `known` is what the caller saw."""
        if window.variant is None:
            return self._add_idle(window, known)
        series = self._series[window.variant]
        is_own = self.plan.is_gate or not window.old  # a nightly has ordinary rounds for that
        if (work := window.work) is None:
            series.pairs += [window] if window.old else []
            series.failure = window.failure if is_own else series.failure
            return []
        causes = [*spoilers(window, self.plan, self.meter, self._idle), *known]
        if window.old:
            causes += spoilers(window.old, self.plan, self.meter, self._idle)
            series.shared_the_machine |= is_own and any(each.kind in SHARED for each in causes)
            causes = [cause for cause in dict.fromkeys(causes) if cause.kind not in SHARED]
            series.pairs += [] if causes else [window]
        if not is_own:
            return []
        series.causes += [cause for cause in causes if cause not in series.causes]
        measurement = Measurement(window, work, None)
        if self._idle and any(cause.kind in _UNSEEING for cause in causes):
            self.idle_w_by_round.pop(self._idle.round, None)
        else:
            load = load_of(window, self.plan)
            setup = replace(
                window, start_s=work.load_start_s, end_s=window.start_s - work.settling_s
            )
            setup_load = Load(work.setup_cpu_s, setup.duration_s, load.threads, False, load.max_mhz)
            energy_j, setup_j = map(self.meter.energy_j, (window, setup), (load, setup_load))
            share = work.busy_s / window.duration_s if self.plan.commands else 1.0
            measurement = Measurement(window, work, energy_j and share * energy_j, setup_j, share)
        (series.spoiled if causes else series.clean).append(measurement)
        return causes

    @property
    def series(self) -> list[Series]:
        """By variant. Heavy windows show a blind sensor, which a light stream cannot."""
        causes = (cause for series in self._series for cause in series.causes)
        blind = next((cause for cause in causes if cause.kind is Kind.SENSOR_BLIND), None)
        if not blind or any(is_loaded(it.window) for each in self._series for it in each.clean):
            return self._series
        return [
            Series(
                each.needed,
                each.failure,
                spoiled=[Measurement(it.window, it.work, None) for it in each.clean + each.spoiled],
                causes=list(dict.fromkeys([blind, *each.causes])),
                pairs=each.pairs,
            )
            for each in self._series
        ]

    @property
    def idle_w(self) -> float | None:
        return fmean(self.idle_w_by_round.values()) if self.idle_w_by_round else self.meter.idle_w

    def _add_idle(self, window: Window, known: Sequence[Doubt]) -> list[Doubt]:
        self._idle = window
        self.idle_cpu_percents.append(100 * window.other_cpu_s / window.duration_s)
        if not (self.meter.sees_the_board or known):
            return []
        causes = [*spoilers(window, self.plan, self.meter, None), *known]
        if not causes and (energy_j := self.meter.energy_j(window, Load())) is not None:
            self.idle_w_by_round[window.round] = energy_j / window.duration_s
        return causes


def wattmeter_of(plan: Plan) -> Wattmeter:
    return wattmeter(plan.meter, plan.profile, plan.machine.cores, plan.machine.governor)


def load_of(window: Window, plan: Plan) -> Load:
    if window.work is None or window.variant is None:
        return Load()
    variant = plan.variants[window.variant]
    has_camera = plan.frames == "camera" and variant.fps is not None
    return Load(window.work.cpu_s, window.work.busy_s, variant.threads, has_camera, variant.max_mhz)


def compare(row: Row, other: Row, figure: Figure, plan: Plan) -> Interval:
    """How many times `other`'s figure `row`'s is, from their ratio within each round."""
    ours, theirs = (
        {each.round: value for each in side.by_round if (value := figure(each))}
        for side in (row, other)
    )
    if shared := sorted(ours.keys() & theirs.keys()):
        return paired_ratio([ours[r] for r in shared], [theirs[r] for r in shared], widening(plan))
    return Interval(fmean(ours.values()) / fmean(theirs.values()) if ours and theirs else math.inf)


def energy(figures: Round) -> float | None:
    return figures.energy_j_per_image


def throughput(figures: Round) -> float:
    return figures.throughput_ips
