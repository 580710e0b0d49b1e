"""What the kernel knows about this process."""

import re
from contextlib import suppress
from pathlib import Path


def peak_rss_mb() -> float:
    # Not ru_maxrss, which a child inherits from its parent.
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def cpu_waits_s() -> dict[str, float]:
    """How long each thread has queued for a CPU. Empty on a kernel that does not count it."""
    waits_s = {}
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            waits_s[task.name] = int((task / "schedstat").read_text().split()[1]) / 1e9
    return waits_s


def longest_wait_since_s(before_s: dict[str, float]) -> float | None:
    waits_s = (wait_s - before_s.get(thread, 0.0) for thread, wait_s in cpu_waits_s().items())
    return max(waits_s, default=None)
