"""What every power source offers."""

from typing import Protocol

from edge.errors import DeviceError
from edge.records.board import Meter


class ClippedError(DeviceError):
    """The current is beyond the sensor's range, so the true power is higher than it reads."""

    def __init__(self) -> None:
        super().__init__("the power sensor clipped: fit a smaller shunt, such as 0.01 ohm")


class PowerSource(Protocol):
    meter: Meter

    def read(self) -> float:
        """Watts, or DeviceError. Messages hold no readings, so that repeats can be merged."""

    def close(self) -> None:
        return  # most sources hold nothing open
