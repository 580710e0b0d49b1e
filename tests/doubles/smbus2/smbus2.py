"""An I2C bus with one INA219 that converts on its own clock, as the datasheet describes it.

`support.board.wire_ina219` sets FAKE_INA219 to a JSON object, all of whose keys are optional:

bus, address, ohms  where the chip is, and its shunt
watts, ripple_w     the board draws watts + ripple_w × sin(2π t / 0.7 s) on the monotonic clock
core_w              and this much more for each core that this process's descendants keep busy
idle_w              or this in place of watts, while none of them has run for a quarter second
held_w, clock_file  and this much more while that scaling_cur_freq file holds 2.4 GHz
words               {register: word}: these registers never change
open_errno, errno   opening, or every transfer, fails with this
glitch_every        once in so many shunt reads, three reads fail and the chip resets
hang_at, hang_s     this many shunt reads in, one read blocks for that long
log                 a file that gets the bytes of each write, as they are on the wire
rails_file          gets a PMIC reply whose rails sum to (watts - 0.4) / 1.2
"""

import errno
import json
import math
import os
import time
from pathlib import Path

from cpu_load import Load

RIPPLE_PERIOD_S = 0.7
VOLTS = 5.0
RESET_CONFIG = 0x399F
CONVERSION_S = {3: 0.000532, 13: 0.01702, 15: 0.0681}


def _failure(number):
    return OSError(number, os.strerror(number))


class SMBus:
    def __init__(self, bus):
        self.setup = json.loads(os.environ.get("FAKE_INA219", "{}"))
        if bus != self.setup.get("bus", 1):
            raise _failure(errno.ENOENT)
        if "open_errno" in self.setup:
            raise _failure(self.setup["open_errno"])
        self.config, self.configured_s = RESET_CONFIG, time.monotonic()
        self.shunt_reads = 0
        self.load = Load(os.getpid())

    def read_word_data(self, address, register):
        self._address(address)
        if register == 1:
            self._misbehave()
        word = self.setup.get("words", {}).get(str(register))
        if word is None:
            read = {0: lambda: self.config, 1: self._shunt, 2: lambda: int(VOLTS / 0.004) << 3 | 2}
            word = read.get(register, int)()
        return int.from_bytes(word.to_bytes(2, "big"), "little")

    def write_word_data(self, address, register, value):
        self._address(address)
        wire = value.to_bytes(2, "little")
        if "log" in self.setup:
            with Path(self.setup["log"]).open("a") as log:
                print(f"{register:02x} {wire.hex(' ')}", file=log)
        if register == 0:
            self.config, self.configured_s = int.from_bytes(wire, "big"), time.monotonic()

    def close(self):
        pass

    def _address(self, address):
        if address != self.setup.get("address", 0x40):
            raise _failure(errno.EREMOTEIO)
        if "errno" in self.setup:
            raise _failure(self.setup["errno"])

    def _misbehave(self):
        self.shunt_reads += 1
        if self.shunt_reads == self.setup.get("hang_at"):
            time.sleep(self.setup.get("hang_s", 3600))
        every = self.setup.get("glitch_every", math.inf)
        if self.shunt_reads >= every and self.shunt_reads % every < 3:
            self.config = RESET_CONFIG
            raise _failure(errno.EREMOTEIO)

    def _shunt(self):
        """The mean of the last conversion that has ended."""
        shunt_s = CONVERSION_S[self.config >> 3 & 15]
        cycle_s = shunt_s + CONVERSION_S[self.config >> 7 & 15]
        now_s = time.monotonic()
        began_s = now_s - (now_s - self.configured_s) % cycle_s - cycle_s
        omega = 2 * math.pi / RIPPLE_PERIOD_S
        ripple = (math.cos(omega * began_s) - math.cos(omega * (began_s + shunt_s))) / omega
        watts = self.setup.get("watts", 5.0)
        if "idle_w" in self.setup and not self.load.is_working():
            watts = self.setup["idle_w"]
        watts += self.setup.get("ripple_w", 0.02) * ripple / shunt_s
        if "core_w" in self.setup:
            watts += self.setup["core_w"] * self.load.cores()
        if "held_w" in self.setup and "2400000" in Path(self.setup["clock_file"]).read_text():
            watts += self.setup["held_w"]
        if "rails_file" in self.setup:
            draft = Path(self.setup["rails_file"] + ".new")
            amps = (watts - 0.4) / 1.2
            draft.write_text(
                f"VDD_CORE_A current(7)={amps:.8f}A\nVDD_CORE_V volt(15)=1.00000000V\n"
            )
            draft.replace(self.setup["rails_file"])
        counts = round(watts / VOLTS * self.setup.get("ohms", 0.1) / 10e-6)
        full_scale = 4000 << (self.config >> 11 & 3)
        return max(-full_scale, min(full_scale, counts)) & 0xFFFF
