"""Tells `edge top` and the progress display what a run is doing."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
from msgspec.structs import replace

from edge.bench.live import clear_live, write_live
from edge.bench.wattmeter import board_power_w
from edge.meter.sampler import Sampler
from edge.records.board import BoardProfile
from edge.records.live import Activity, LiveState
from edge.records.results import Row

_INTERVAL_S = 1.0


class Watcher:
    """Someone who follows a run. Both calls must return quickly."""

    def waiting(self, holder: str) -> None:
        """The bench lock is taken."""

    def update(self, activity: Activity) -> None:
        """The run has moved on."""


class Publisher:
    """Collects the run's news. A thread writes it out at a fixed, low rate."""

    def __init__(self, name: str, sampler: Sampler, profile: BoardProfile, watcher: Watcher):
        self.power_w: float | None = None
        self.results: list[Row] = []
        self._activity = Activity(phase="preparing")
        self._steps = 0
        self._sampler = sampler
        self._profile = profile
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

    def _write(self) -> None:
        sampler = self._sampler
        health = sampler.latest_health()
        self.power_w = board_power_w(sampler.meter, self._profile, sampler.latest_power_w(), health)
        write_live(
            replace(
                self._state,
                time_s=time.monotonic(),
                steps=self._steps,
                power_w=self.power_w,
                health=health,
                activity=self._activity,
                results=self.results,
            )
        )
