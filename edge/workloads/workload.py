"""What a worker can run between two marks, and the timings of its units of work."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from contextlib import ExitStack
from time import process_time

import numpy as np

from edge.board import cpu
from edge.records.raw import Stages

STAMPS_PER_FRAME = 6  # taken, in hand, preprocessed, inferred, decoded, labelled

_MAX_KEPT_FRAMES = 8192
_MAX_QUANTILES = 250


class Workload(ABC):
    """Sent to a worker, which calls `prepare`, `begin`, and then `run` again and again."""

    period_s = 0.0  # between units; 0: flat out
    dropped = 0  # units whose turn passed while it was busy
    is_steady = True  # its units take about the same time, so a long one is a stall
    is_light = False  # it would not keep a governor's clock up
    is_brief = True  # extra units, to warm up and to run past the marks, cost little
    is_chatty = False  # it prints so much that its standard output is discarded
    left_processes = False  # in the background, and they had to be killed

    @abstractmethod
    def prepare(self, stack: ExitStack, still_waiting: Callable[[], None]) -> tuple[float, float]:
        """Load. Returns when the loading ended, and how many seconds a first unit took."""

    def begin(self) -> None:  # noqa: B027 (only a paced workload needs it)
        """The first unit is due now."""

    @abstractmethod
    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        """Do at least one unit, and more until that time. Returns the mark at which it stopped."""

    def answer(self) -> tuple[str, float] | tuple[None, None]:
        """The last unit's label and confidence, for the live view."""
        return None, None

    def cpu_s(self) -> float:
        return process_time()

    def peak_rss_mb(self) -> float:
        return cpu.peak_rss_mb()


class Timings:
    """In memory that stays bounded, however long the window is."""

    def __init__(self, start_s: float) -> None:
        self.stamps_s = array("d")  # the loop appends here; `fold` empties it
        self.images = 0
        self.busy_s = 0.0
        self.slowest_ms = 0.0
        self.longest_gap_s = 0.0  # from one label to the next
        self._labelled_s = start_s
        self._latency_total_s = 0.0
        self._kept_ms = np.empty((0, STAMPS_PER_FRAME - 1), np.float32)
        self._stride = 1

    def fold(self) -> None:
        """Add up the new stamps, and keep an even sample of all frames so far."""
        stamps_s = np.array(self.stamps_s).reshape(-1, STAMPS_PER_FRAME)
        del self.stamps_s[:]
        stages_s = np.diff(stamps_s)
        sample_ms = (1000 * stages_s[-self.images % self._stride :: self._stride]).astype("f4")
        self._kept_ms = np.concatenate([self._kept_ms, sample_ms])
        while len(self._kept_ms) > _MAX_KEPT_FRAMES:
            self._kept_ms = self._kept_ms[::2]
            self._stride *= 2
        self.slowest_ms = max(self.slowest_ms, 1000 * float(stages_s.sum(axis=1).max()))
        gaps_s = np.diff(stamps_s[:, -1], prepend=self._labelled_s)
        self.longest_gap_s = max(self.longest_gap_s, float(gaps_s.max()))
        self._labelled_s = float(stamps_s[-1, -1])
        self.images += len(stages_s)
        self._latency_total_s += float(stages_s.sum())
        self.busy_s += float(stages_s[:, 1:].sum())

    def latency_mean_ms(self) -> float:
        return 1000 * self._latency_total_s / self.images

    def latency_quantiles_ms(self) -> list[float]:
        ordered_ms = np.sort(self._kept_ms.sum(axis=1))
        count = min(len(ordered_ms), _MAX_QUANTILES)
        picks = ((np.arange(count) + 0.5) * len(ordered_ms) / count).astype(int)
        return [round(float(latency_ms), 5) for latency_ms in ordered_ms[picks]]

    def stages_ms(self) -> Stages:
        return Stages(*(round(float(ms), 6) for ms in np.median(self._kept_ms, axis=0)))
