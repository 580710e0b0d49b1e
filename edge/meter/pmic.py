"""The Pi 5's power management chip, which measures the rails that it feeds."""

import re

from msgspec.structs import replace

from edge.board import firmware
from edge.config.settings import Sensor
from edge.errors import DeviceError
from edge.meter.source import PowerSource
from edge.records.board import BoardProfile, Meter

READ_S = 0.025
METER = Meter(
    source="pmic",
    basis="derived",
    covers="its rails fitted to the board's input, without USB, fan and HATs",
    period_s=0.1,  # reading it without a pause slows the workload by several per cent
    lag_s=READ_S / 2,
    instants=True,
)

_CHANNEL = re.compile(r"(\w+)_([AV]) (?:current|volt)\(\d+\)=(\d{1,3}\.\d+)\2", re.ASCII)
_BAD_REPLY = (
    "the PMIC's reply is cut short or garbled: update the firmware, "
    "or choose the power source estimate"
)


def rail_watts(reply: str) -> dict[str, float]:
    """Each rail's power in a `pmic_read_adc` reply. A channel with only a voltage is no rail."""
    amps: dict[str, float] = {}
    volts: dict[str, float] = {}
    for line in filter(None, map(str.strip, reply.splitlines())):
        if not (channel := _CHANNEL.fullmatch(line)):
            raise DeviceError(_BAD_REPLY)
        (amps if channel[2] == "A" else volts)[channel[1]] = float(channel[3])
    if not amps or not amps.keys() <= volts.keys():
        raise DeviceError(_BAD_REPLY)
    return {rail: current * volts[rail] for rail, current in amps.items()}


class Pmic(PowerSource):
    def __init__(self, sensor: Sensor, profile: BoardProfile):
        self.meter = METER if profile.pmic else replace(METER, covers="its rails alone")
        self._rails: set[str] = set()

    def read(self) -> float:
        watts = rail_watts(firmware.ask("pmic_read_adc"))
        if not self._rails <= watts.keys():
            raise DeviceError(_BAD_REPLY)
        self._rails.update(watts)
        return sum(watts.values())
