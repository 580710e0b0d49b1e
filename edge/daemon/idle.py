"""Power, temperature and throttling between runs: one reading at a time, with no thread polling."""

import logging
import threading
from dataclasses import dataclass

import psutil

from edge.board.deadline import call_within
from edge.board.identity import board_model
from edge.config.boards import board_profile
from edge.config.settings import Settings
from edge.daemon.schedule import back_off_s
from edge.errors import DeviceError, InputError
from edge.meter.health import read_health
from edge.meter.source import PowerSource
from edge.meter.sources import open_power, wattmeter
from edge.records.board import Health, Meter

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 2.0
FIRST_LOAD_SAMPLE_S = 0.1

_LONGEST_RETRY_S = 60.0
_ASIDE_RETRY_S = 30.0
_NO_ANSWER = "the power sensor does not answer: check its wiring"


@dataclass(frozen=True)
class Reading:
    meter: Meter | None
    power_w: float | None
    health: Health
    problem: str | None


class IdleWatch:
    def __init__(self, settings: Settings) -> None:
        self._source: PowerSource | None = None
        self._meter: Meter | None = None
        # Held until a read really ends, so that reads do not pile up behind one that hangs.
        self._reading = threading.Lock()
        self._problem: str | None = None
        self._failures = 0
        self._aside_retry_s = 0.0
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._profile = board_profile(board_model(), settings.board)
        self._settings, self._retry_s = settings, 0.0
        self.release()

    def read(self, now_s: float) -> Reading:
        health = read_health()
        power_w = self._try_power_w(health, now_s) if now_s >= self._retry_s else None
        return Reading(self._meter, power_w, health, self._problem)

    def read_aside(self, now_s: float) -> Reading:
        """While someone else has the bench. They may be at the sensor, so a fault is no news."""
        health = read_health()
        try:
            power_w = self._power_w(health) if now_s >= self._aside_retry_s else None
        except (DeviceError, InputError):
            self.release()
            power_w, self._aside_retry_s = None, now_s + _ASIDE_RETRY_S
        return Reading(self._meter, power_w, health, None)

    def release(self) -> None:
        """Leave the sensor to a run. The next reading sets it up afresh."""
        if self._source and not self._reading.locked():
            source, self._source = self._source, None
            source.close()

    def _try_power_w(self, health: Health, now_s: float) -> float | None:
        try:
            power_w = self._power_w(health)
        except (DeviceError, InputError) as error:
            self.release()
            self._failures += 1
            self._retry_s = now_s + back_off_s(self._failures, _LONGEST_RETRY_S)
            if str(error) != self._problem:
                log.warning("no power reading: %s", error)
            self._problem = str(error)
            return None
        if self._problem:
            log.info("power readings are back")
        self._problem, self._failures = None, 0
        return power_w

    def _power_w(self, health: Health) -> float | None:
        resuming = self._source is None
        if not self._reading.acquire(blocking=False):
            raise DeviceError(_NO_ANSWER)
        try:
            meter, sensed_w = call_within(READ_TIMEOUT_S, self._sense)
        except TimeoutError:
            raise DeviceError(_NO_ANSWER) from None
        # The load since the last reading would include the run that has just ended.
        busy_share = psutil.cpu_percent(FIRST_LOAD_SAMPLE_S if resuming else None) / 100
        return wattmeter(meter, self._profile).power_w(sensed_w, busy_share, health.clock_mhz)

    def _sense(self) -> tuple[Meter, float | None]:
        """The watts are None if the board has no sensor."""
        try:
            source = self._source = self._source or open_power(None, self._settings, self._profile)
            self._meter = source.meter
            return source.meter, None if source.meter.basis == "estimated" else source.read()
        finally:
            self._reading.release()
