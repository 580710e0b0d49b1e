"""A board on which nothing else runs, so that tests pass on a busy machine.

With FAKE_OTHER_CORES set, other processes seem to keep that many cores busy.
With FAKE_CLOCK_JUMPS set, the wall clock jumps between an hour fast and an hour slow.
FAKE_WAITS is a JSON object of constants, which replace those so named in any module of `edge`.
"""

import json
import os
import sys
import time
from importlib.machinery import SourceFileLoader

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


_WAITS = json.loads(os.environ.get("FAKE_WAITS", "{}"))
_real_exec_module = SourceFileLoader.exec_module


def _shorten_waits(module):
    if module.__name__.startswith("edge."):
        for name, value in _WAITS.items():
            for spelling in {name, f"_{name}"} & vars(module).keys():
                setattr(module, spelling, value)


def _exec_module(loader, module):
    _real_exec_module(loader, module)
    _shorten_waits(module)


SourceFileLoader.exec_module = _exec_module
for _module in [each for name, each in sys.modules.items() if name.startswith("edge.")]:
    _shorten_waits(_module)
