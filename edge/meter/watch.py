"""A stopwatch for joules, which needs no lock and no daemon.

with Watch() as watch:
    lap = watch.start()
    ...
    usage = lap.stop().usage()
"""

import os
import resource
import threading
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple, Self
from weakref import WeakSet

import psutil
from msgspec.structs import replace

from edge.board.identity import board_model
from edge.board.sysfs import cpufreq_dir, read_text
from edge.config.boards import board_profile
from edge.config.settings import Settings, load_settings
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power, wattmeter
from edge.meter.span import Load, board_cpu_s
from edge.records.board import Basis, Span

# A shorter lap would be blurred by what came before and after it.
_LEAST_READINGS = 10
# Laps are added up in pieces, so that one of any length keeps only its latest samples.
PIECE_S = 10.0


class Mark(NamedTuple):
    time_s: float  # monotonic
    cpu_s: float  # only the estimate needs it


class Usage(NamedTuple):
    """The joules and watts are at the board's input. They are None where `problem` says why."""

    seconds: float
    basis: Basis
    energy_j: float | None = None
    peak_power_w: float | None = None  # the highest reading; estimated, the highest piece's mean
    problem: str | None = None

    @property
    def power_w(self) -> float | None:
        return self.energy_j / self.seconds if self.energy_j is not None and self.seconds else None

    def then(self, later: "Usage") -> "Usage":
        seconds = self.seconds + later.seconds
        if self.energy_j is None or later.energy_j is None:
            return Usage(seconds, self.basis, problem=self.problem or later.problem)
        peak_w = max(self.peak_power_w or 0.0, later.peak_power_w or 0.0)
        return Usage(seconds, self.basis, self.energy_j + later.energy_j, peak_w)


class Watch:
    """Samples a power source while it is entered. Its laps may overlap, in any threads.

    `choice` is as `--power`. A sensor that is named and absent raises DeviceError. The estimate
    counts the CPU time of this process and its descendants or, with `whole_board`, of all.
    """

    def __init__(
        self, choice: str | None = None, settings: Settings | None = None, whole_board: bool = False
    ) -> None:
        settings = settings or load_settings()
        profile = board_profile(board_model(), settings.board)
        self._sampler = Sampler(open_power(choice, settings, profile))
        self.meter = self._sampler.meter
        self._cores = os.cpu_count() or 1
        governor = read_text(cpufreq_dir() / "scaling_governor")
        self.wattmeter = wattmeter(self.meter, profile, self._cores, governor)
        self.shortest_s = _LEAST_READINGS * max(self.meter.period_s, self.meter.lag_s)
        self._cpu_s = board_cpu_s if whole_board else family_cpu_s
        self._laps: WeakSet[Lap] = WeakSet()  # those that still need samples
        self._laps_turn = threading.Lock()
        self._closing = threading.Event()
        self._on_exit = ExitStack()

    def __enter__(self) -> Self:
        self._on_exit.enter_context(self._sampler)
        threading.Thread(target=self._keep_up, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stops the laps that still run. All keep their figures."""
        with self._on_exit:
            self._closing.set()
            for lap in self._unsettled():
                lap.stop().usage()

    def start(self) -> "Lap":
        with self._laps_turn:
            lap = Lap(self)
            self._laps.add(lap)
        return lap

    def mark(self) -> Mark:
        cpu_s = 0.0 if self.wattmeter.sees_the_board else self._cpu_s()
        return Mark(time.monotonic(), cpu_s)

    def between(self, start: Mark, end: Mark) -> Usage:
        """For marks of the last PIECE_S. A lap serves any length, and can be read at any time."""
        seconds, basis = end.time_s - start.time_s, self.meter.basis
        if seconds < self.shortest_s:
            problem = (
                f"{seconds:.3g} s is too short for the {self.meter.source} sensor, which needs "
                f"{self.shortest_s:.2g} s: repeat the work within one span"
            )
            return Usage(seconds, basis, problem=problem)
        if seconds <= 0:
            return Usage(0.0, basis, 0.0)
        trace = self._sampler.trace(start.time_s, end.time_s)
        span = Span(start_s=start.time_s, end_s=end.time_s, trace=trace)
        if doubt := self.wattmeter.doubt(span):
            return Usage(seconds, basis, problem=doubt.text)
        inside = [each for each in trace.power if span.start_s <= each.time_s <= span.end_s]
        own = replace(span, trace=replace(trace, power=inside))
        cpu_s = max(0.0, end.cpu_s - start.cpu_s)
        load = Load(cpu_s, busy_s=min(cpu_s, seconds), threads=self._cores)
        # The load often steps at a mark, so an instant beyond one says nothing of the lap.
        energy_j = self.wattmeter.energy_j(own if self.meter.instants else span, load)
        peak_w = max(power_w for _, power_w in self.wattmeter.curve_w(own, load))
        return Usage(seconds, basis, energy_j, peak_w)

    def _unsettled(self) -> list["Lap"]:
        with self._laps_turn:
            laps = [lap for lap in self._laps if lap.counted_to is not lap.end]
            self._laps = WeakSet(laps)
        return laps

    def _keep_up(self) -> None:
        earlier = self.mark()
        while not self._closing.wait(PIECE_S):
            now = self.mark()
            needed_s = [lap.catch_up(earlier) for lap in self._unsettled()]
            self._sampler.forget_before(min([earlier.time_s, *needed_s]))
            earlier = now


class Lap:
    """From `Watch.start` to `stop`. Both only note the time: `usage` does the sums."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._counted = Usage(0.0, watch.meter.basis, 0.0)
        self._turn = threading.Lock()
        self.end: Mark | None = None
        self.start = self.counted_to = watch.mark()

    @property
    def seconds(self) -> float:
        return (self.end.time_s if self.end else time.monotonic()) - self.start.time_s

    def stop(self) -> Self:
        self.end = self.end or self._watch.mark()
        return self

    def usage(self) -> Usage:
        """So far, if it still runs. It may wait a moment for the sensor's next reading."""
        with self._turn:
            if self.end is None:
                return self._counted.then(self._watch.between(self.counted_to, self._watch.mark()))
            if self.counted_to is not self.end:
                self._count_to(self.end)
            return self._counted

    def catch_up(self, earlier: Mark) -> float:
        """Counts up to a mark of a while ago. Returns the time from which it needs samples."""
        with self._turn:
            if self.end is not None and self.counted_to is not self.end:
                self._count_to(self.end)
            elif not self.end and earlier.time_s - self.counted_to.time_s > self._watch.shortest_s:
                self._count_to(earlier)
            return self.counted_to.time_s

    def _count_to(self, mark: Mark) -> None:
        self._counted = self._counted.then(self._watch.between(self.counted_to, mark))
        self.counted_to = mark


def family_cpu_s() -> float:
    """Of this process and its descendants, whether they have ended or not."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total_s = ended.ru_utime + ended.ru_stime
    with suppress(ChildProcessError):  # it has no children, which saves a search of all processes
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                total_s += sum(child.cpu_times()[:4])
    return total_s + time.process_time()
