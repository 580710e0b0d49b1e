"""An INA2xx that the kernel's own driver reads."""

import re
from pathlib import Path

from edge.board.sysfs import hwmon_dirs, read_number, read_text
from edge.config.settings import Sensor
from edge.errors import DeviceError
from edge.meter.source import ClippedError, PowerSource
from edge.records.board import BoardProfile, Meter

# The driver does not average, so only frequent samples see short bursts.
METER = Meter(
    source="hwmon",
    basis="measured",
    covers="the board's input",
    period_s=0.02,
    lag_s=0.001,
    instants=True,
)

_FULL_SCALE_MV = {"ina219": 320, "ina220": 320, "ina226": 82, "ina230": 82, "ina231": 82}


def find_chips() -> list[Path]:
    return hwmon_dirs("ina2")


def i2c_place(chip: Path) -> tuple[int, int] | None:
    """A chip's bus and address."""
    match = re.fullmatch(r"(\d+)-([0-9a-f]{4})", (chip / "device").resolve().name)
    return (int(match[1]), int(match[2], 16)) if match else None


class Hwmon(PowerSource):
    def __init__(self, sensor: Sensor, profile: BoardProfile):
        self._sensor = sensor
        self._attach()
        self.meter = METER

    def read(self) -> float:
        power_uw = read_number(self._power_file)
        if power_uw is None:
            self._attach()  # a driver that is bound again gets a new folder
            raise DeviceError("the kernel's INA2xx driver gives no reading: check the wiring")
        if self._full_scale_mv and abs(read_number(self._shunt_file) or 0) >= self._full_scale_mv:
            raise ClippedError
        return power_uw * 1e-6 * self._scale

    def _attach(self) -> None:
        chip = _choose_chip(self._sensor)
        self._power_file = chip / "power1_input"
        self._shunt_file = chip / "in0_input"
        self._full_scale_mv = _FULL_SCALE_MV.get(read_text(chip / "name") or "")
        # The driver assumes 0.01 ohm unless it is told, and so reads ten times high on 0.1 ohm.
        assumed_uohm = read_number(chip / "shunt_resistor")
        ohms = self._sensor.shunt_ohms
        self._scale = assumed_uohm * 1e-6 / ohms if assumed_uohm and ohms else 1.0


def _choose_chip(sensor: Sensor) -> Path:
    chips = find_chips()
    wanted, default = (sensor.bus, sensor.address), Sensor("hwmon")
    for chip in chips:
        if i2c_place(chip) == wanted:
            return chip
    if not chips:
        raise DeviceError(
            "the kernel's hwmon driver has no INA2xx: bind it (echo ina219 0x40 | sudo tee "
            "/sys/bus/i2c/devices/i2c-1/new_device), or choose the power source ina219"
        )
    if len(chips) == 1 and (wanted == (default.bus, default.address) or not i2c_place(chips[0])):
        return chips[0]
    found = ", ".join(
        f"bus {place[0]} at {place[1]:#x}" for place in map(i2c_place, chips) if place
    )
    raise DeviceError(
        f"hwmon has no INA2xx on bus {sensor.bus} at {sensor.address:#x}: set the sensor's bus "
        f"and address in the settings ({found or 'there are several'})"
    )
