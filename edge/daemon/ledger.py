"""Turns the daemon's readings into the ledger's entries, and saves them every five minutes."""

import logging
import random
import time
from collections import Counter, deque
from operator import attrgetter
from typing import NamedTuple

from edge.config.places import places
from edge.errors import DeviceError, explained
from edge.records.board import Basis
from edge.records.energy import Entry
from edge.store import ledger

log = logging.getLogger(__name__)

# Entries end on multiples of this on the wall clock, as the hours of every time zone do.
SLOT_MS = 300_000
LONGEST_GAP_MS = 6000  # two readings further apart say nothing of the time between them

_CLOCK_STEP_MS = 500  # a smaller difference between two clocks is only the time to read them
_MOST_UNSAVED = 288  # a day's worth, while the disk is full


class _Reading(NamedTuple):
    time_ms: int
    suspended_ms: int
    basis: Basis
    power_w: float


class Bookkeeper:
    def __init__(self) -> None:
        # Only what is on the disk counts here, so that not even a power cut lowers a total.
        self.energy_mj: Counter[Basis] = Counter()
        self.covered_ms: Counter[Basis] = Counter()
        self._session = random.getrandbits(32)
        self._booted_ms = 0
        self._slot: int | None = None
        self._previous: _Reading | None = None
        self._unsaved = deque(ledger.unsaved_entries(), _MOST_UNSAVED)
        self._has_totals = False
        self._problem: str | None = None
        self.save()

    def record(self, now_s: float, basis: Basis | None, power_w: float | None) -> None:
        """`now_s` is monotonic. With no watts, the time on either side of it is a gap."""
        uptime_s = time.clock_gettime(time.CLOCK_BOOTTIME)
        suspended_ms = round(1000 * (uptime_s - time.monotonic()))
        self._follow_wall_clock(round(1000 * (time.time() - uptime_s)))
        time_ms = round(1000 * now_s) + suspended_ms
        before, self._previous = self._previous, None
        if basis and power_w is not None:
            self._previous = reading = _Reading(time_ms, suspended_ms, basis, max(0.0, power_w))
            if before and _is_unbroken(before, reading):
                self._add(before.time_ms, time_ms, basis, (before.power_w + reading.power_w) / 2)
        self._enter_slot(time_ms)
        if basis and self._has_totals:
            self.energy_mj.setdefault(basis, 0)  # a counter's first rise is seen only from 0
        ledger.keep_unsaved(self._unsaved)

    def save(self) -> None:
        try:
            if not self._has_totals:
                self._read_totals()
            if self._unsaved:
                ledger.append(self._unsaved)
        except (OSError, DeviceError) as error:
            if str(error) != self._problem:
                log.error("%s", explained(error, "keep the ledger in", places().data_dir))
            self._problem = str(error)
            return
        self._problem = None
        while self._unsaved:
            self._count(self._unsaved.popleft())
        ledger.keep_unsaved(self._unsaved)

    def _read_totals(self) -> None:
        """Also drops the entries that a killed daemon had saved but not yet crossed off."""
        ledger.append([])  # a file that cannot be written is reported at once
        latest: deque[Entry] = deque(maxlen=_MOST_UNSAVED)
        try:
            for entry in filter(None, ledger.saved_records()):
                self._count(entry)
                latest.append(entry)
        except OSError:
            self.energy_mj.clear()
            self.covered_ms.clear()
            raise
        self._unsaved = deque(ledger.without(self._unsaved, latest), _MOST_UNSAVED)
        self._has_totals = True

    def _count(self, entry: Entry) -> None:
        self.energy_mj[entry.basis] += entry.energy_mj
        self.covered_ms[entry.basis] += entry.covered_ms

    def _follow_wall_clock(self, booted_ms: int) -> None:
        if abs(booted_ms - self._booted_ms) > _CLOCK_STEP_MS:
            self._booted_ms = booted_ms

    def _add(self, start_ms: int, end_ms: int, basis: Basis, power_w: float) -> None:
        while start_ms < end_ms:
            self._enter_slot(start_ms)
            step_ms = min(end_ms - start_ms, SLOT_MS - (self._booted_ms + start_ms) % SLOT_MS)
            entry = Entry(self._session, self._booted_ms, start_ms, 0, 0, 0, basis)
            if self._unsaved and self._carries_on(self._unsaved[-1], entry):
                entry = self._unsaved.pop()
            start_ms += step_ms
            self._unsaved.append(
                entry._replace(
                    length_ms=start_ms - entry.start_ms,
                    covered_ms=entry.covered_ms + step_ms,
                    energy_mj=entry.energy_mj + round(power_w * step_ms),
                )
            )

    def _carries_on(self, last: Entry, new: Entry) -> bool:
        kind = attrgetter("session", "booted_ms", "basis")
        return kind(last) == kind(new) and self._slot_of(last.start_ms) == self._slot

    def _enter_slot(self, time_ms: int) -> None:
        if self._slot_of(time_ms) != self._slot:
            self._slot = self._slot_of(time_ms)
            self.save()

    def _slot_of(self, time_ms: int) -> int:
        return (self._booted_ms + time_ms) // SLOT_MS


def _is_unbroken(before: _Reading, after: _Reading) -> bool:
    return (
        before.basis == after.basis
        and after.time_ms - before.time_ms <= LONGEST_GAP_MS
        and after.suspended_ms - before.suspended_ms <= _CLOCK_STEP_MS
    )
