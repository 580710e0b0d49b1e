"""Measures variants in interleaved rounds, dropping the worse half after each."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from edge.analyse.document import analyse
from edge.analyse.pick import Entry, entries_of
from edge.analyse.spoilage import spoilers
from edge.bench.bench import Bench
from edge.board.cpufreq import CpuSetting
from edge.errors import DeviceError
from edge.records.choice import Budget
from edge.records.raw import RawRun, Variant, Window
from edge.records.results import Document

_TRIES_PER_WINDOW = 3


class Track:
    """What a search's races share: the bench, the budget and the count of windows."""

    def __init__(self, bench: Bench, budget: Budget, set_cpu: Callable[[CpuSetting], None]):
        self.bench = bench
        self.budget = budget
        self.set_cpu = set_cpu
        self.rounds = 0
        self.windows_planned = 1
        self._windows = 0
        self._started_s = time.monotonic()

    def count_window(self) -> None:
        self._windows += 1
        fraction = min(self._windows / self.windows_planned, 0.99)
        remaining_s = (time.monotonic() - self._started_s) * (1 / fraction - 1)
        self.bench.publisher.advance(fraction=fraction, remaining_s=remaining_s)


class Race:
    def __init__(self, track: Track, variants: Sequence[Variant], rounds_needed: int = 1) -> None:
        self.variants = list(variants)
        self._track = track
        self._idle: Window | None = None
        plan = replace(track.bench.plan, variants=self.variants, rounds=rounds_needed)
        self._raw = RawRun(plan=plan, status="complete", evaluations=track.bench.evaluations)

    @property
    def document(self) -> Document:
        return analyse(self._raw)

    def entries(self) -> list[Entry]:
        """Every variant, the best first."""
        return entries_of(self.document, self._track.budget)

    def narrow(self, contenders: Sequence[int], pacer: int | None = None) -> int | None:
        """The index of the cheapest that fits the budget. `pacer` runs in every round."""
        alive = list(contenders)
        while alive:
            self.take_round(alive if pacer is None else [pacer, *alive])
            fitting = [entry.index for entry in self.entries() if entry.fits]
            # If the leaders have all broken the budget, one that was dropped is next.
            leaders = [index for index in fitting if index in alive]
            if not leaders:
                alive = [index for index in fitting if index in contenders][:2]
            elif len(alive) <= 2:
                return leaders[0]
            else:
                alive = leaders[: (len(alive) + 1) // 2]
        return None

    def take_round(self, indices: Sequence[int]) -> None:
        track, bench = self._track, self._track.bench
        bench.cool()
        track.set_cpu(CpuSetting())
        if self._idle is None or bench.wants_rest:
            self._idle = bench.rest(track.rounds)
            self._raw.windows.append(self._idle)
        shift = track.rounds % len(indices)
        for index in [*indices[shift:], *indices[:shift]]:
            for _ in range(_TRIES_PER_WINDOW):
                window = self._measure(index)
                self._raw.windows.append(window)
                if window.work is None or not spoilers(window, self._raw.plan, self._idle):
                    break
                bench.cool()
            track.count_window()
        track.rounds += 1

    def _measure(self, index: int) -> Window:
        track, variant = self._track, self.variants[index]
        try:
            track.set_cpu(CpuSetting(variant.governor, variant.max_mhz))
        except DeviceError as error:
            return Window(variant=index, round=track.rounds, start_s=0, end_s=0, failure=str(error))
        return track.bench.measure(self._raw.plan, index, track.rounds)
