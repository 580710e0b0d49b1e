"""What the board used: the ledger's entries, and what `edge energy` makes of them."""

from typing import Literal, NamedTuple

from msgspec import Struct

from edge.records.board import Basis, SourceName

Bases = Basis | Literal["mixed"]


class Entry(NamedTuple):
    """A few minutes on one basis. Whole numbers, so that every sum of entries is exact."""

    session: int  # tells one start of the daemon from the next
    booted_ms: int  # Unix time at boot, by the wall clock as it then stood
    start_ms: int  # since boot, on a clock that never steps and that counts a suspend
    length_ms: int
    covered_ms: int  # the part of the length that has readings
    energy_mj: int
    basis: Basis


class Use(Struct, frozen=True):
    energy_wh: float
    covered_s: float
    power_w: float  # the mean over the covered seconds


class Period(Use, frozen=True, kw_only=True):
    basis: Bases
    by_basis: dict[Basis, Use]


class Day(Period, frozen=True, kw_only=True):
    date: str  # local


class Hour(Period, frozen=True, kw_only=True):
    start: str  # local, with its offset from UTC


class Usage(Struct, frozen=True, kw_only=True):
    """Oldest first. A day or an hour with no readings is left out."""

    format: int = 1
    basis: Bases | None
    days: list[Day]
    hours: list[Hour]


class Watched(Struct, frozen=True, kw_only=True):
    """What `edge energy --for` saw."""

    format: int = 1
    basis: Basis
    source: SourceName
    covers: str
    seconds: float  # those with readings, which the figures are of
    gap_s: float
    energy_j: float
    power_w: float
    peak_power_w: float
    problem: str | None  # the cause of the first gap
