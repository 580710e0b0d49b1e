"""Makes i2c-stub an INA219 that sees 5 V and about 1 A through 0.01 ohms.

The stub only stores what is written to it, and a reading that never moves is a stuck sensor.
"""

import itertools
import time

from smbus2 import SMBus


def write(register, value):
    bus.write_word_data(0x40, register, int.from_bytes(value.to_bytes(2, "big"), "little"))


bus = SMBus(1, force=True)
write(0, 0x399F)
write(2, 0x2712)
for noise in itertools.cycle([-3, 1, 3, -1, 0]):
    write(1, 1000 + noise)
    time.sleep(0.2)
