"""The stand-in for a sensor: watts are worked out afterwards from CPU time."""

from edge.config.settings import Sensor
from edge.errors import DeviceError
from edge.records.board import BoardProfile, Meter


class NoSensor:
    def __init__(self, sensor: Sensor, profile: BoardProfile):
        self.meter = Meter(source="estimate", basis="estimated", covers="the board's input")

    def read(self) -> float:
        raise DeviceError("the estimate has no sensor to read")

    def close(self) -> None:
        pass
