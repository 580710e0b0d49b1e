"""The small state file that whoever measures replaces, and that `edge top` reads."""

from typing import Literal

from msgspec import Struct

from edge.records.board import Health, Meter
from edge.records.results import Row


class Activity(Struct, frozen=True, kw_only=True):
    phase: Literal["preparing", "accuracy", "cooling", "idle", "measuring"]
    subject: str = ""  # the variant or file being worked on
    round: int = 0
    fraction: float = 0.0  # of the whole run
    remaining_s: float | None = None
    throughput_ips: float | None = None
    energy_j_per_image: float | None = None
    label: str | None = None
    confidence: float | None = None
    is_command: bool = False  # then an execution stands for an image


class LiveState(Struct, frozen=True, kw_only=True):
    writer: Literal["run", "daemon"]
    pid: int
    user: str
    time_s: float  # monotonic
    interval_s: float  # until the next write
    steps: int = 0  # grows only while real work gets done
    meter: Meter | None = None
    power_w: float | None = None  # board input, on the meter's basis; None: no fresh reading
    health: Health | None = None
    name: str | None = None
    activity: Activity | None = None
    results: list[Row] = []  # without per-class figures
    message: str | None = None  # what the daemon waits for, or what is wrong
