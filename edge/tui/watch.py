"""Gathers what the screen shows. It only reads, so no viewer can disturb a run."""

import sqlite3
import time
from collections import deque
from typing import Literal

import psutil
from msgspec import Struct

from edge.bench.live import read_live
from edge.config.places import places
from edge.errors import EdgeError
from edge.records.live import LiveState
from edge.records.results import Summary
from edge.store.store import open_store

NIGHTLY_SERIES = "nightly"
RUNS_SHOWN = 100

_STALE_AFTER_INTERVALS = 2.5
_POWER_POINTS = 1000
_START_TIME_ERROR_S = 2.0


class Stored(Struct, frozen=True):
    runs: list[Summary] = []  # newest first
    series: list[Summary] = []  # the checked series on this board, oldest first
    problem: str | None = None


class Snapshot(Struct, frozen=True, kw_only=True):
    status: Literal["running", "idle", "stale", "off"]  # off: neither a run nor the daemon
    live: LiveState | None  # None when off
    age_s: float | None  # of the live state
    stalled_s: float  # for how long the run has got nothing done
    core_percents: list[float]
    memory_used_mb: float
    memory_mb: float
    power_history_w: list[float | None]  # a point per look, oldest first
    stored: Stored

    @property
    def fresh(self) -> LiveState | None:
        return None if self.status == "stale" else self.live


class Watcher:
    def __init__(self) -> None:
        psutil.cpu_percent(percpu=True)
        self._power_history_w: deque[float | None] = deque(maxlen=_POWER_POINTS)
        self._power_source: str | None = None
        self._live: LiveState | None = None
        self._progressed: LiveState | None = None
        self._stored = Stored()
        self._store_stamp: object = None

    def look(self) -> Snapshot:
        live = self._live = read_live() or self._lingering()
        age_s = time.monotonic() - live.time_s if live else 0.0
        status = _status(live, age_s)
        self._record_power(live if status in ("running", "idle") else None)
        memory = psutil.virtual_memory()
        return Snapshot(
            status=status,
            live=None if status == "off" else live,
            age_s=None if status == "off" else age_s,
            stalled_s=self._stalled_s(live),
            core_percents=psutil.cpu_percent(percpu=True),
            memory_used_mb=(memory.total - memory.available) / 1e6,
            memory_mb=memory.total / 1e6,
            power_history_w=list(self._power_history_w),
            stored=self._read_store(),
        )

    def _lingering(self) -> LiveState | None:
        """A run removes the file as it ends, a moment before the daemon takes it up again."""
        live = self._live
        return live if live and _is_fresh(live, time.monotonic() - live.time_s) else None

    def _stalled_s(self, live: LiveState | None) -> float:
        last = self._progressed
        if live and last and (live.pid, live.steps) == (last.pid, last.steps):
            return live.time_s - last.time_s
        self._progressed = live
        return 0.0

    def _record_power(self, live: LiveState | None) -> None:
        if live and live.meter and live.meter.source != self._power_source:
            self._power_source = live.meter.source
            self._power_history_w.clear()  # watts on different bases do not share a chart
        self._power_history_w.append(live.power_w if live else None)

    def _read_store(self) -> Stored:
        try:
            stamp = _store_stamp()
            if stamp != self._store_stamp or self._stored.problem:
                self._stored, self._store_stamp = _stored() if stamp else Stored(), stamp
        except (EdgeError, OSError, sqlite3.Error) as error:
            self._stored = Stored(self._stored.runs, self._stored.series, str(error))
        return self._stored


def _status(live: LiveState | None, age_s: float) -> Literal["running", "idle", "stale", "off"]:
    if live is None or age_s < 0:  # a negative age means it was written before a reboot
        return "off"
    if _is_fresh(live, age_s):
        return "running" if live.writer == "run" else "idle"
    return "stale" if _writer_is_alive(live.pid, age_s) else "off"


def _is_fresh(live: LiveState, age_s: float) -> bool:
    return age_s <= _STALE_AFTER_INTERVALS * live.interval_s


def _writer_is_alive(pid: int, age_s: float) -> bool:
    try:
        writer = psutil.Process(pid)
        # A process younger than the file is another one that was given the same pid.
        is_old_enough = time.time() - writer.create_time() + _START_TIME_ERROR_S >= age_s
        return is_old_enough and writer.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _store_stamp() -> list[tuple[int, int]]:
    store = places().store_file
    files = [file for file in (store, store.with_name(store.name + "-wal")) if file.exists()]
    return [(status.st_mtime_ns, status.st_size) for status in (file.stat() for file in files)]


def _stored() -> Stored:
    with open_store(write=False) as store:
        runs = store.summaries(limit=RUNS_SHOWN)
        checked = (run.name for run in runs if run.check and run.origin != "import")
        series = store.summaries(next(checked, NIGHTLY_SERIES), RUNS_SHOWN)
    return Stored(runs, [run for run in reversed(series) if run.origin != "import"])
