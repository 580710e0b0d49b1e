"""The ledger's entries as local days and hours. It imports no numpy."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from edge.records.board import Basis
from edge.records.energy import Bases, Day, Entry, Hour, Usage, Use

_QUARTER_MS = 900_000  # every time zone's hours begin on a quarter of an hour of UTC
_MJ_PER_WH = 3_600_000


@dataclass
class _Sum:
    energy_mj: float = 0.0
    covered_ms: float = 0.0

    def add(self, part: "_Sum | Entry", share: float = 1.0) -> None:
        self.energy_mj += share * part.energy_mj
        self.covered_ms += share * part.covered_ms


_Sums = defaultdict[str, defaultdict[Basis, _Sum]]


def usage(entries: Iterable[Entry], most_days: int | None = None) -> Usage:
    """The latest days that have readings, and their hours."""
    days: _Sums = defaultdict(lambda: defaultdict(_Sum))
    hours: _Sums = defaultdict(lambda: defaultdict(_Sum))
    for (quarter, basis), part in sorted(_quarters(entries).items()):
        local = datetime.fromtimestamp(quarter * _QUARTER_MS / 1000, UTC).astimezone()
        days[local.date().isoformat()][basis].add(part)
        # The offset tells apart the two hours that share a name when summer time ends.
        hours[local.replace(minute=0).isoformat()][basis].add(part)
    dates = sorted(days)[-most_days if most_days else 0 :]
    starts = [start for start in hours if start >= dates[0]]
    return Usage(
        basis=_bases({basis for date in dates for basis in days[date]}) if dates else None,
        days=[Day(date=date, **_period(days[date])) for date in dates],
        hours=[Hour(start=start, **_period(hours[start])) for start in starts],
    )


def _quarters(entries: Iterable[Entry]) -> dict[tuple[int, Basis], _Sum]:
    quarters: dict[tuple[int, Basis], _Sum] = defaultdict(_Sum)
    for start_ms, entry in _dated(entries):
        end_ms = start_ms + entry.length_ms
        while start_ms < end_ms:
            step_ms = min(end_ms - start_ms, _QUARTER_MS - start_ms % _QUARTER_MS)
            quarters[start_ms // _QUARTER_MS, entry.basis].add(entry, step_ms / entry.length_ms)
            start_ms += step_ms
    return quarters


def _dated(entries: Iterable[Entry]) -> Iterator[tuple[int, Entry]]:
    """Each entry with its start in Unix milliseconds. No two overlap.

    A session is dated by the wall clock as it last saw it, so setting a stale clock also corrects
    what came before. One whose clock was never set may claim a time that an earlier session has:
    it moves to the first free time after that.
    """
    taken: list[tuple[int, int]] = []
    for _, together in groupby(entries, attrgetter("session")):
        session = list(together)
        first, last = session[0], session[-1]
        length_ms = last.start_ms + last.length_ms - first.start_ms
        start_ms = _take(taken, last.booted_ms + first.start_ms, length_ms)
        for entry in session:
            yield start_ms + entry.start_ms - first.start_ms, entry


def _take(taken: list[tuple[int, int]], start_ms: int, length_ms: int) -> int:
    """Add the first free stretch from `start_ms` on to the sorted `taken`, and return its start."""
    at = bisect_right(taken, start_ms, key=itemgetter(1))
    while at < len(taken) and taken[at][0] < start_ms + length_ms:
        start_ms = taken[at][1]
        at += 1
    if at and taken[at - 1][1] == start_ms:  # joined, or each stale boot would lengthen the search
        taken[at - 1] = (taken[at - 1][0], start_ms + length_ms)
    else:
        taken.insert(at, (start_ms, start_ms + length_ms))
    return start_ms


def _period(parts: Mapping[Basis, _Sum]) -> dict[str, Any]:
    whole = _use(list(parts.values()))
    return {
        "energy_wh": whole.energy_wh,
        "covered_s": whole.covered_s,
        "power_w": whole.power_w,
        "basis": _bases(set(parts)),
        "by_basis": {basis: _use([part]) for basis, part in parts.items()},
    }


def _use(parts: Sequence[_Sum]) -> Use:
    energy_mj = sum(part.energy_mj for part in parts)
    covered_ms = sum(part.covered_ms for part in parts)
    return Use(energy_mj / _MJ_PER_WH, round(covered_ms / 1000, 3), energy_mj / covered_ms)


def _bases(bases: set[Basis]) -> Bases:
    return next(iter(bases)) if len(bases) == 1 else "mixed"
