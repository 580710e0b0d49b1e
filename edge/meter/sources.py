"""Chooses and opens the source of a run's watts."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from edge.board.deadline import call_within
from edge.board.firmware import NoFirmwareError
from edge.config.settings import Sensor, Settings
from edge.errors import DeviceError
from edge.meter.estimate import Estimated, NoSensor
from edge.meter.hwmon import Hwmon
from edge.meter.ina219 import open_ina219
from edge.meter.pmic import Pmic
from edge.meter.source import ClippedError, PowerSource
from edge.meter.span import Sensed, Wattmeter
from edge.records.board import BoardProfile, Meter

SOURCES: dict[str, Callable[[Sensor, BoardProfile], PowerSource]] = {
    "ina219": open_ina219,
    "hwmon": Hwmon,
    "pmic": Pmic,
    "estimate": NoSensor,
}

_OPEN_TIMEOUT_S = 5.0
_RETRY_FOR_S = 0.3
_RETRY_PAUSE_S = 0.05


def open_power(choice: str | None, settings: Settings, profile: BoardProfile) -> PowerSource:
    """The source that the flag or the settings name, else the PMIC, else the estimate."""
    if choice not in (None, "auto"):
        return _open(replace(settings.sensor or Sensor(str(choice)), source=choice), profile)
    if settings.sensor:
        return _open(settings.sensor, profile)
    try:
        return _open(Sensor("pmic"), profile)
    except DeviceError as error:
        source = _open(Sensor("estimate"), profile)
        if not isinstance(error, NoFirmwareError):
            source.meter = replace(source.meter, note=f"The PMIC is unavailable, as {error}.")
        return source


def wattmeter(
    meter: Meter, profile: BoardProfile, cores: int = 1, governor: str | None = None
) -> Wattmeter:
    if meter.basis == "estimated":
        return Estimated(profile, cores, governor)
    return Sensed(meter, profile)


class _Checked:
    """A source whose readings are refused when this board could not draw them."""

    def __init__(self, source: PowerSource, profile: BoardProfile):
        self.meter = source.meter
        self._source = source
        self._low_w, self._high_w = profile.possible_w

    def read(self) -> float:
        power_w = self._source.read()
        if not self._low_w <= power_w <= self._high_w:
            side = f"over {self._high_w:g}" if power_w > self._high_w else f"under {self._low_w:g}"
            fix = "check its wiring and shunt_ohms" if self.meter.basis == "measured" else "reboot"
            raise DeviceError(
                f"the power sensor reads {side} W, which is impossible on this board: {fix}"
            )
        return power_w

    def close(self) -> None:
        self._source.close()


def _open(sensor: Sensor, profile: BoardProfile) -> PowerSource:
    try:
        return call_within(_OPEN_TIMEOUT_S, lambda: _open_with_retries(sensor, profile))
    except TimeoutError:
        raise DeviceError(f"the {sensor.source} sensor hangs: check its wiring") from None
    except NoFirmwareError as error:
        raise NoFirmwareError(
            f"there is no PMIC to read ({error}): choose another power source, such as estimate"
        ) from None


def _open_with_retries(sensor: Sensor, profile: BoardProfile) -> PowerSource:
    """One lost transfer must not cost a night's run."""
    give_up_s = time.monotonic() + _RETRY_FOR_S
    while True:
        try:
            return _open_and_try(sensor, profile)
        except DeviceError as error:
            if isinstance(error, NoFirmwareError) or time.monotonic() > give_up_s:
                raise
            time.sleep(_RETRY_PAUSE_S)


def _open_and_try(sensor: Sensor, profile: BoardProfile) -> PowerSource:
    source = _Checked(SOURCES[sensor.source](sensor, profile), profile)
    with ExitStack() as on_failure:
        on_failure.callback(source.close)
        if source.meter.period_s:
            with suppress(ClippedError):  # it works, and each window will say if it clipped
                source.read()
        on_failure.pop_all()
    return source
