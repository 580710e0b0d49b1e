"""Makes i2c-stub an INA219 that sees 5 V through 0.01 ohms: 1 A, or 1.4 A while a worker lives.

The stub only stores what is written to it, and a reading that ignores the load is not believed.
"""

import itertools
import os
import time
from contextlib import suppress
from pathlib import Path

from smbus2 import SMBus


def write(register, value):
    bus.write_word_data(0x40, register, int.from_bytes(value.to_bytes(2, "big"), "little"))


def a_worker_lives():
    """A worker has the command line of the server that forked it."""
    parents = {}
    for pid in os.listdir("/proc"):  # noqa: PTH208 (an emulator pays for each object)
        if pid.isdigit() and int(pid) > os.getpid():
            with suppress(OSError):
                if b"edge.bench.worker" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    stat = Path(f"/proc/{pid}/stat").read_text()
                    parents[pid] = stat.rpartition(")")[2].split()[1]
    return any(parent in parents for parent in parents.values())


bus = SMBus(1, force=True)
write(0, 0x399F)
write(2, 0x2712)
for noise in itertools.cycle([-3, 1, 3, -1, 0]):
    write(1, (1400 if a_worker_lives() else 1000) + noise)
    time.sleep(0.2)
