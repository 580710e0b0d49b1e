"""A board on which nothing else runs, so that tests pass on a busy machine.

With FAKE_OTHER_CORES set, other processes seem to keep that many cores busy.
With FAKE_CLOCK_JUMPS set, the wall clock jumps between an hour fast and an hour slow.
"""

import os
import time

import psutil

_real_cpu_times = psutil.cpu_times


def _cpu_times(percpu=False):
    times = _real_cpu_times(percpu)
    if percpu:
        return times
    busy_s = float(os.environ.get("FAKE_OTHER_CORES", 0)) * time.monotonic()
    idle_s = os.cpu_count() * time.monotonic() - busy_s
    # The sampled columns are wrong, as on a Pi whose stream is in step with the kernel's tick.
    return times._replace(user=time.monotonic(), idle=idle_s, iowait=0, steal=0)


psutil.cpu_times = _cpu_times


if os.environ.get("FAKE_CLOCK_JUMPS"):
    _real_time = time.time
    time.time = lambda: _real_time() + 3600 * (-1) ** int(20 * time.monotonic())
