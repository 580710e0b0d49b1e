"""What the kernel lets this process have of the CPU, and what it has had."""

import math
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from edge.board.sysfs import read_number, read_text
from edge.config.places import sysfs_root


def usable_cores() -> int:
    """Those that affinity allows, and that a cgroup's quota lets run all the time."""
    quotas = (math.floor(cores) for folder in _cgroups() if (cores := _quota_cores(folder)))
    return max(1, min([len(os.sched_getaffinity(0)), *quotas]))


def throttled_s() -> float:
    """How long quotas have held this process's cgroups back."""
    total_s = 0.0
    for folder in _cgroups():
        stat = read_text(folder / "cpu.stat") or ""
        for unit, count in re.findall(r"^throttled_(usec|time) (\d+)", stat, re.MULTILINE):
            total_s += int(count) / (1e6 if unit == "usec" else 1e9)
    return total_s


def suspended_s() -> float:
    """How long the machine has been suspended since it booted."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()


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


def children(pid: int | str = "self") -> list[int]:
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    with suppress(OSError):
        return [int(child) for task in tasks for child in task.read_bytes().split()]
    return []


def descendants(pid: int | str = "self") -> list[int]:
    return [each for child in children(pid) for each in (child, *descendants(child))]


def _cgroups() -> list[Path]:
    """Our cgroup's folder and those above it, in the version 2 tree and in version 1's."""
    folders = []
    for line in (read_text(Path("/proc/self/cgroup")) or "").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own = Path(name.lstrip("/"))
            folders += [sysfs_root() / "fs/cgroup" / controllers / p for p in (own, *own.parents)]
    return folders


def _quota_cores(folder: Path) -> float | None:
    if limit := re.fullmatch(r"(\d+) (\d+)", read_text(folder / "cpu.max") or ""):
        return int(limit[1]) / int(limit[2])
    quota_us = read_number(folder / "cpu.cfs_quota_us") or -1
    period_us = read_number(folder / "cpu.cfs_period_us")
    return quota_us / period_us if quota_us > 0 and period_us else None
