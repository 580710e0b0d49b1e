"""What is known about the board and its power source."""

from enum import IntFlag
from typing import Literal

from msgspec import Struct

Basis = Literal["measured", "derived", "estimated"]
SourceName = Literal["ina219", "hwmon", "pmic", "estimate"]


class Estimate(Struct, frozen=True, forbid_unknown_fields=True):
    """Input W = idle_w + load_w × utilisation^exponent, scaled by V²f below the top clock."""

    idle_w: float
    load_w: float
    exponent: float = 1.0
    volts_by_mhz: list[tuple[float, float]] = []  # ascending; the last is where load_w holds
    camera_w: float = 1.0
    error: float | None = None  # relative; None: it only ranks variants


class PmicFit(Struct, frozen=True, forbid_unknown_fields=True):
    """Input W = slope × the sum of the rails + offset_w."""

    slope: float
    offset_w: float
    error: float | None = None


class BoardProfile(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    estimate: Estimate
    matches: list[str] = []  # beginnings of the device tree's model string
    pmic: PmicFit | None = None
    peak_gflops: float | None = None
    possible_w: tuple[float, float] = (0.05, 500.0)  # a reading outside this is a fault
    throttle_c: float | None = None  # where the firmware starts to slow the cores
    origin: str = ""
    top_clock_idle_w: float = 0.0  # what idling at the top clock adds to the estimate


class Meter(Struct, frozen=True, kw_only=True):
    """Where a run's watts come from."""

    source: SourceName
    basis: Basis
    covers: str
    period_s: float = 0.0  # between samples; 0 for the estimate
    lag_s: float = 0.0  # how long before its read ends a reading's averaging is centred
    instants: bool = False  # a reading is of one moment, not the mean since the last
    note: str | None = None  # why `auto` passed over a better source


class Machine(Struct, frozen=True, kw_only=True):
    board: str
    hostname: str
    serial: str | None = None  # tells apart boards that were flashed with one hostname
    os: str
    kernel: str
    firmware: str | None
    governor: str | None
    cores: int
    memory_mb: float
    packages: dict[str, str]

    @property
    def identity(self) -> str:
        """What makes it the same board in another run. A serial number outlasts a hostname."""
        return f"serial {self.serial}" if self.serial else self.hostname


class PowerSample(Struct, frozen=True, array_like=True):
    time_s: float  # monotonic, with the meter's lag already taken off
    power_w: float  # as the sensor gave it: for the PMIC, the sum of the rails


class PowerFault(Struct, frozen=True, array_like=True):
    """A read that gave no watts."""

    time_s: float
    message: str
    clipped: bool = False


class Throttle(IntFlag):
    """The firmware's flags. Each is repeated EARLIER_SHIFT bits up, where it stays until reboot."""

    UNDERVOLTAGE = 1
    CAPPED = 2
    THROTTLED = 4
    SOFT_LIMIT = 8


EARLIER_SHIFT = 16


class Health(Struct, frozen=True, array_like=True):
    time_s: float
    temperature_c: float | None = None
    clock_mhz: float | None = None
    throttle_bits: int | None = None  # the firmware's get_throttled word


class Trace(Struct, frozen=True):
    """All that was sampled over a stretch of time, with a sample beyond each end."""

    power: list[PowerSample] = []
    faults: list[PowerFault] = []
    health: list[Health] = []


class Span(Struct, frozen=True, kw_only=True):
    """The time between two marks on the monotonic clock, and the conditions during it."""

    start_s: float
    end_s: float
    other_cpu_s: float = 0.0  # used by processes that are not ours
    trace: Trace = Trace()

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s
