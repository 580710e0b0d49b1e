"""The live state: replaced whole by whoever measures, and only read by everyone else."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import psutil
from msgspec.structs import replace

from edge.config.places import places
from edge.meter.sampler import Sampler
from edge.meter.sources import wattmeter
from edge.records.board import BoardProfile
from edge.records.live import Activity, LiveState
from edge.records.results import Row
from edge.store.files import replace_file

_INTERVAL_S = 1.0


def write_live(state: LiveState) -> None:
    # The file is only for viewers, so failing to write it must not cost a measurement.
    with suppress(OSError):
        replace_file(places().live_file, msgspec.json.encode(state), durable=False)


def clear_live() -> None:
    with suppress(OSError):
        places().live_file.unlink()


def read_live() -> LiveState | None:
    try:
        return msgspec.json.decode(places().live_file.read_bytes(), type=LiveState)
    except (OSError, UnicodeError, msgspec.DecodeError):
        return None


class Watcher:
    """Someone who follows a run. Both calls must return quickly."""

    def waiting(self, holder: str) -> None:
        """The bench lock is taken."""

    def update(self, activity: Activity) -> None:
        """The run has moved on."""


class Publisher:
    """Collects the run's news. A thread writes it out at a fixed, low rate."""

    def __init__(self, name: str, sampler: Sampler, profile: BoardProfile, watcher: Watcher):
        self.results: list[Row] = []
        self._activity = Activity(phase="preparing")
        self._steps = 0
        self._sampler = sampler
        self._meter = wattmeter(sampler.meter, profile)
        self._watcher = watcher
        self._state = LiveState(
            writer="run",
            pid=os.getpid(),
            user=psutil.Process().username(),
            time_s=0.0,
            interval_s=_INTERVAL_S,
            meter=sampler.meter,
            name=name,
        )

    def begin(self, **changes: Any) -> None:
        """Start on a new subject, whose figures are not known yet."""
        figures = ("throughput_ips", "energy_j_per_image", "label", "confidence")
        self.advance(**dict.fromkeys(figures) | {"subject": ""} | changes)

    def advance(self, **changes: Any) -> None:
        """Change fields of the Activity. The daemon's watchdog takes each call as progress."""
        self._activity = replace(self._activity, **changes)
        self._steps += 1
        self._watcher.update(self._activity)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def keep_writing() -> None:
            while not stop.wait(_INTERVAL_S):
                self._write()

        self._write()
        thread = threading.Thread(target=keep_writing, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(_INTERVAL_S)
            clear_live()

    def power_w(self, busy_share: float) -> float | None:
        """For live displays. Stored figures never come from here."""
        health = self._sampler.latest_health()
        clock_mhz = health.clock_mhz if health else None
        return self._meter.power_w(self._sampler.latest_power_w(), busy_share, clock_mhz)

    def _write(self) -> None:
        write_live(
            replace(
                self._state,
                time_s=time.monotonic(),
                steps=self._steps,
                power_w=self.power_w(psutil.cpu_percent() / 100),
                health=self._sampler.latest_health(),
                activity=self._activity,
                results=self.results,
            )
        )
