"""The load that a simulated board's sensor and governor respond to."""

import os
import time
from contextlib import suppress
from pathlib import Path

_LEAST_CPU_S = 0.01  # more than a vcgencmd double uses in its life


class Load:
    """The CPU use of one process's descendants, however deep.

    `of_workers` leaves out those that have had children, such as the command that samples.
    """

    def __init__(self, pid, of_workers=False):
        self._of_workers = of_workers
        self._family, self._seen, self._used_s = {pid}, set(), {}
        self._looked_s, self._worked_s = time.monotonic(), float("-inf")

    def cores(self):
        """How many they have kept busy since the last look."""
        self._find_newcomers()
        busy_s = 0.0
        for pid, before_s in list(self._used_s.items()):
            try:
                used_s = time.clock_gettime(~pid << 3 | 2)  # that process's CPU clock
            except OSError:
                del self._used_s[pid]
                continue
            if used_s >= _LEAST_CPU_S:
                self._used_s[pid] = used_s
                busy_s += used_s - before_s
        before_s, self._looked_s = self._looked_s, time.monotonic()
        if busy_s:
            self._worked_s = self._looked_s
        return min(busy_s / (self._looked_s - before_s), os.cpu_count())

    def is_working(self, within_s=0.25):
        """Whether they have run lately. Unlike `cores`, a busy machine does not lower this."""
        self.cores()
        return self._looked_s - self._worked_s < within_s

    def _find_newcomers(self):
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        parents = {}
        for pid in pids - self._seen - self._family:
            with suppress(OSError):
                stat = Path(f"/proc/{pid}/stat").read_bytes()
                parents[pid] = int(stat.rpartition(b")")[2].split()[1])
        # A generation at a time, as process ids wrap around.
        while born := [pid for pid, parent in parents.items() if parent in self._family]:
            for pid in born:
                self._family.add(pid)
                self._used_s[pid] = 0.0
                self._used_s.pop(parents[pid] if self._of_workers else None, None)
                del parents[pid]
        self._seen = pids
