"""A board on which nothing else runs, so that tests pass on a busy machine.

With FAKE_OTHER_CORES set, other processes seem to keep that many cores busy.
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
    return times._replace(user=busy_s, nice=0, system=0, irq=0, softirq=0)


psutil.cpu_times = _cpu_times
