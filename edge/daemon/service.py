"""The daemon's loop: run what is due, give way, publish the board's state, obey signals."""

import ctypes
import fcntl
import logging
import os
import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from edge.bench.live import clear_live, read_live, write_live
from edge.bench.lock import bench_is_busy, someone_waits
from edge.config.places import places
from edge.config.settings import Settings, load_settings
from edge.config.suite import located
from edge.daemon.idle import IdleWatch, Reading
from edge.daemon.ledger import Bookkeeper
from edge.daemon.runner import Runner
from edge.daemon.suite_watch import job_for
from edge.daemon.systemd import notify
from edge.errors import DeviceError, EdgeError, explained
from edge.records.live import LiveState
from edge.report.nights import record_dead_nights
from edge.report.prometheus import ledger_metrics
from edge.report.publish import publish_board
from edge.signals import catching
from edge.wording import storable

log = logging.getLogger(__name__)

IDLE_INTERVAL_S = 2.0
RUN_INTERVAL_S = 0.5
METRICS_INTERVAL_S = 300.0
METRICS_CHANGE_INTERVAL_S = 30.0  # so that a flag that flickers does not wear the SD card
# Readings on a fixed beat would always meet a periodic load in the same phase.
_JITTER = 0.25
_STALE_S = 3.0  # a run writes its state every second

# glibc keeps freed memory until it is asked, which here is megabytes. musl has no such call.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


class Service:
    def __init__(self, settings_file: Path | None, now_s: float) -> None:
        self._settings_file = settings_file
        settings = _load(settings_file)
        self._idle = IdleWatch(settings)
        self._runner = Runner(settings, now_s)
        self._books = Bookkeeper()
        self._user = psutil.Process().username()
        self._logged_problem: str | None = None
        self._metrics_s = now_s - METRICS_INTERVAL_S
        self._metrics_alarms: object = None
        self._latest: LiveState | None = None

    def step(self, now_s: float) -> float:
        """Do what is to be done now, and return how long to wait."""
        try:
            self._step(now_s)
            problem = self._runner.problem
        except (EdgeError, OSError) as error:  # a full disk, say: it may pass
            problem = explained(error)
            notify(WATCHDOG=1, STATUS=problem)
        if problem and problem != self._logged_problem:
            log.error("%s", storable(problem))
        self._logged_problem = problem
        interval_s = RUN_INTERVAL_S if self._runner.child else IDLE_INTERVAL_S
        return interval_s * random.uniform(1 - _JITTER, 1 + _JITTER)

    def reload(self) -> None:
        notify(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
        try:
            settings = _load(self._settings_file)
            job_for(settings.daemon.suite)
            self._idle.configure(settings)
        except (EdgeError, OSError) as error:
            log.error("keeping the old settings: %s", explained(error))
        else:
            self._runner.configure(settings)
            log.info("reloaded the settings")
        notify(READY=1)

    def stop(self) -> None:
        notify(STOPPING=1)
        self._books.save()
        if self._latest:
            with suppress(EdgeError, OSError):
                self._publish_metrics(self._latest)
        self._runner.stop()
        self._idle.release()
        if (live := read_live()) and live.pid == os.getpid():
            clear_live()
        log.info("stopped")

    def _step(self, now_s: float) -> None:
        if child := self._runner.child:
            if self._runner.supervise(child, now_s):
                notify(WATCHDOG=1)
            self._follow_bench(now_s)
            # While a run starts up or writes its reports, it has no state of its own.
            self._show(self._state(self._runner.describe(now_s)))
        elif someone_waits() or bench_is_busy():
            self._runner.stand_back(now_s)
            notify(WATCHDOG=1, STATUS="Waiting for another run to end.")
            self._follow_bench(now_s)
        else:
            self._runner.start_if_due(now_s)
            notify(WATCHDOG=1, STATUS=self._runner.describe(now_s))
            if not self._runner.child:
                self._publish_reading(now_s)

    def _publish_reading(self, now_s: float) -> None:
        reading = self._idle.read(now_s)
        problem = f"No power reading: {reading.problem}" if reading.problem else None
        state = self._state_with(reading, problem or self._runner.describe(now_s))
        self._show(state)
        self._account(state, now_s)

    def _state_with(self, reading: Reading, message: str = "") -> LiveState:
        state = self._state(message)
        return replace(state, meter=reading.meter, power_w=reading.power_w, health=reading.health)

    def _state(self, message: str) -> LiveState:
        return LiveState(
            writer="daemon",
            pid=os.getpid(),
            user=self._user,
            time_s=time.monotonic(),
            interval_s=IDLE_INTERVAL_S,
            message=storable(message),
        )

    def _show(self, state: LiveState) -> None:
        if not bench_is_busy():  # the file belongs to whoever has the bench
            write_live(state)

    def _follow_bench(self, now_s: float) -> None:
        """Take a run's own readings. `edge classify` has none, and may hold the bench for days."""
        live = read_live()
        if live and live.writer == "run" and 0 <= time.monotonic() - live.time_s < _STALE_S:
            self._idle.release()
            # A run has no watts in its first second. A longer silence leaves a gap by itself.
            if live.power_w is not None:
                self._account(live, now_s)
        else:
            self._account(self._state_with(self._idle.read_aside(now_s)), now_s)

    def _account(self, state: LiveState, now_s: float) -> None:
        self._latest = state
        self._books.record(now_s, state.meter.basis if state.meter else None, state.power_w)
        alarms = state.power_w is None, state.health and state.health.throttle_bits
        changed = alarms != self._metrics_alarms
        if now_s - self._metrics_s >= (
            METRICS_CHANGE_INTERVAL_S if changed else METRICS_INTERVAL_S
        ):
            self._metrics_s, self._metrics_alarms = now_s, alarms
            self._publish_metrics(state)

    def _publish_metrics(self, state: LiveState) -> None:
        publish_board(state, ledger_metrics(self._books.energy_mj, self._books.covered_ms))


def serve(settings_file: Path | None) -> None:
    ending = {signal.SIGTERM, signal.SIGINT}
    with catching(*ending, signal.SIGHUP) as signals, _only_daemon():
        service = Service(settings_file, time.monotonic())
        record_dead_nights(with_reports=False)  # the reports would bring numpy in
        notify(READY=1)
        log.info("started, with the store in %s", places().data_dir)
        try:
            arrived: set[int] = set()
            while not arrived & ending:
                if signal.SIGHUP in arrived:
                    service.reload()
                wait_s = service.step(time.monotonic())
                _trim_heap(ctypes.c_size_t(0))
                arrived, _ = signals.wait(wait_s)
        finally:
            service.stop()


def _load(settings_file: Path | None) -> Settings:
    """The settings, with a suite's path taken from where they lie."""
    settings = load_settings(settings_file)
    suite = settings.daemon.suite
    if "/" in suite or Path(suite).suffix:
        path = located(suite, (settings_file or places().settings_file).absolute().parent)
        suite = str(path) if "/" in suite or path.exists() else suite
    return replace(settings, daemon=replace(settings.daemon, suite=suite))


@contextmanager
def _only_daemon() -> Iterator[None]:
    folder = places().runtime_dir
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DeviceError(
                f"another edge daemon already uses {folder}. Watch it with `edge top`, or stop it "
                "first (`sudo systemctl stop edge`, if it is the service)."
            ) from None
        yield
    finally:
        os.close(descriptor)
