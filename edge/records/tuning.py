"""The settings that spend the least energy at a frame rate, and what they save."""

from msgspec import Struct

from edge.records.doubts import Doubt, Status
from edge.records.results import Interval, Power, Row, VariantId


class Trial(VariantId, frozen=True, kw_only=True):
    """A file under one set of settings."""

    file: str
    spinning: bool
    governor: str | None  # None, here and in max_mhz: as the board had it
    max_mhz: int | None
    status: Status
    doubts: list[Doubt]
    rounds: int
    energy_j_per_image: Interval | None
    cpu_ms_per_image: Interval | None
    reasons: list[str]  # why it could not win


class Saving(Struct, frozen=True, kw_only=True):
    """The share of a default's cost that the winner saves. It is negative for a loss."""

    default: Trial
    energy: Interval | None
    cpu_time: Interval | None


class Tuning(Struct, frozen=True, kw_only=True):
    fps: float
    power: Power
    frames: str
    winner: Trial | None  # with its figures from the fresh rounds, like all up to `searched`
    result: Row | None = None
    flags: list[str] = []  # what is not known about the winner
    savings: list[Saving] = []
    python: str | None = None  # lines that apply the settings
    shell: str | None = None
    searched: list[Trial] = []
    notes: list[str] = []
