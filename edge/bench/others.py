"""CPU time used by everything on the board but this run."""

import os
import time

import psutil

_ROUNDING_S = 0.01


class OtherLoad:
    """Marked at a window's start and end, with the worker's own CPU time at each."""

    def __init__(self) -> None:
        self._marks: list[tuple[float, float]] = []

    def mark(self, worker_cpu_s: float = 0.0) -> None:
        board = psutil.cpu_times()
        now_s = time.monotonic()
        # A Pi's kernel samples busy time every 4 ms, and counts only the rest exactly.
        busy_s = (os.cpu_count() or 1) * now_s - board.idle - board.iowait - board.steal
        ours_s = sum(os.times()[:4]) + worker_cpu_s
        self._marks[1:] = [(now_s, busy_s - ours_s)]

    def cpu_s(self, duration_s: float) -> float:
        """Scaled to the window, since our marks come a little after the worker's."""
        (first_s, first_cpu_s), (last_s, last_cpu_s) = self._marks
        # The kernel counts in ticks, which would be all of a very short window.
        beyond_rounding_s = last_cpu_s - first_cpu_s - _ROUNDING_S
        return max(0.0, beyond_rounding_s) * duration_s / max(last_s - first_s, duration_s)
