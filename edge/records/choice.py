"""What `pick` and `tune` choose under a budget, and why each other variant lost."""

from typing import Literal

from msgspec import Struct

from edge.records.board import Basis
from edge.records.doubts import Doubt, Status
from edge.records.results import Interval, Power, Row, VariantId


class Budget(Struct, frozen=True, kw_only=True):
    min_accuracy: float | None = None
    max_latency_ms: float | None = None  # p99
    max_memory_mb: float | None = None
    fps: float | None = None
    battery_wh: float | None = None
    task: str | None = None  # which of a run's models to choose among: see `ranking.job_of`


class Battery(Struct, frozen=True, kw_only=True):
    power_w: float  # idle power and camera_w included
    hours: float
    days: float
    images: int
    basis: Basis
    camera_w: float  # the board profile's, where the run measured no camera


class DayBases(Struct, frozen=True, kw_only=True):
    energy: Basis
    idle: Basis
    camera: Basis
    work: Basis


class Day(Struct, frozen=True, kw_only=True):
    """24 hours at the budget's rate, with the camera on. The three parts add up to energy_wh."""

    energy_wh: float
    idle_wh: float
    camera_wh: float
    work_wh: float
    closing_camera_saves_wh: float  # if it is closed between frames; always an estimate
    basis: DayBases


class Candidate(VariantId, frozen=True, kw_only=True):
    file: str
    outcome: Literal["winner", "tied", "costlier", "excluded"]
    energy_j_per_image: Interval | None  # at the budget's frame rate
    times_winner: Interval | None
    reasons: list[str]  # why it lost
    flags: list[str]  # what is not known about it


class Written(Struct, frozen=True, kw_only=True):
    """The winner's bundle."""

    folder: str
    python: str  # the lines that use it
    notes: list[str]


class Choice(Struct, frozen=True, kw_only=True):
    run: str
    budget: Budget
    power: Power
    extrapolated: bool  # from peak rows to the budget's frame rate
    winner: Row | None
    day: Day | None  # with a rate
    battery: Battery | None
    nearest_miss: Candidate | None
    candidates: list[Candidate]  # the winner first
    bundle: Written | None = None  # with --output and a winner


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
    fps: float | None  # None: flat out
    power: Power
    frames: str
    winner: Trial | None  # with its figures from the fresh rounds, like all up to `searched`
    result: Row | None = None
    extrapolated: bool = False  # from peak and idle, for a rate too slow to wait for
    day: Day | None = None
    flags: list[str] = []  # what is not known about the winner
    savings: list[Saving] = []
    python: str | None = None  # lines that apply the settings
    shell: str | None = None
    searched: list[Trial] = []
    notes: list[str] = []
    bundle: Written | None = None  # with --output and a winner
