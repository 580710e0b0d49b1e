"""Temperature, the real clock and the firmware's throttle flags."""

import re
import time

from edge.board import firmware
from edge.board.sysfs import cpufreq_dir, hwmon_dirs, read_number
from edge.config.places import sysfs_root
from edge.errors import DeviceError
from edge.records.board import Health, Throttle

_FLAG_NAMES = {
    Throttle.UNDERVOLTAGE: "undervoltage",
    Throttle.CAPPED: "clock capped",
    Throttle.THROTTLED: "throttled",
    Throttle.SOFT_LIMIT: "soft temperature limit",
}


def read_health() -> Health:
    """What this board can tell. It never fails, and waits only briefly for the firmware."""
    throttle_bits = _firmware_number("get_throttled")
    # The kernel's figure is the clock that it asked for, which throttling does not change.
    clock_hz = None if throttle_bits is None else _firmware_number("measure_clock arm")
    asked_khz = None if clock_hz else read_number(cpufreq_dir() / "scaling_cur_freq")
    if throttle_bits is None and _kernel_sees_undervoltage():
        throttle_bits = Throttle.UNDERVOLTAGE.value
    return Health(
        time_s=time.monotonic(),
        temperature_c=_temperature_c(),
        clock_mhz=clock_hz / 1e6 if clock_hz else asked_khz / 1e3 if asked_khz else None,
        throttle_bits=throttle_bits,
    )


def describe_throttling(bits: int | None) -> list[str]:
    """What is wrong now. The flags of earlier events are `bits >> EARLIER_SHIFT`."""
    return [name for flag, name in _FLAG_NAMES.items() if (bits or 0) & flag]


def _firmware_number(command: str) -> int | None:
    try:
        match = re.fullmatch(r"\S+=(0x[0-9a-fA-F]+|[1-9]\d*|0)", firmware.ask(command).strip())
    except DeviceError:
        return None
    return int(match[1], 0) if match else None


def _temperature_c() -> float | None:
    millidegrees = read_number(sysfs_root() / "class/thermal/thermal_zone0/temp")
    if millidegrees is None and (sensors := hwmon_dirs("cpu_thermal")):
        millidegrees = read_number(sensors[0] / "temp1_input")
    return None if millidegrees is None else millidegrees / 1000


def _kernel_sees_undervoltage() -> bool:
    return any(read_number(path / "in0_lcrit_alarm") for path in hwmon_dirs("rpi_volt"))
