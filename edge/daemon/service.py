"""The daemon's loop: run what is due, give way, publish the board's state, obey signals."""

import fcntl
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from msgspec.structs import replace

from edge.bench.live import clear_live, read_live, write_live
from edge.bench.lock import bench_is_busy, someone_waits
from edge.config.places import places
from edge.config.settings import Settings, load_settings
from edge.config.suite import located
from edge.daemon.idle import IdleWatch
from edge.daemon.runner import Runner
from edge.daemon.suite_watch import job_for
from edge.daemon.systemd import notify
from edge.errors import DeviceError, EdgeError
from edge.records.live import LiveState
from edge.report.nights import record_dead_nights
from edge.report.publish import publish_board
from edge.signals import catching
from edge.wording import storable

log = logging.getLogger(__name__)

IDLE_INTERVAL_S = 2.0
RUN_INTERVAL_S = 0.5
METRICS_INTERVAL_S = 300.0
METRICS_CHANGE_INTERVAL_S = 30.0  # so that a flag that flickers does not wear the SD card


class Service:
    def __init__(self, settings_file: Path | None, now_s: float) -> None:
        self._settings_file = settings_file
        settings = _load(settings_file)
        self._idle = IdleWatch(settings)
        self._runner = Runner(settings, now_s)
        self._user = psutil.Process().username()
        self._logged_problem: str | None = None
        self._metrics_s = now_s - METRICS_INTERVAL_S
        self._metrics_alarms: object = None

    def step(self, now_s: float) -> float:
        """Do what is to be done now, and return how long to wait."""
        try:
            self._step(now_s)
            problem = self._runner.problem
        except (EdgeError, OSError) as error:  # a full disk, say: it may pass
            problem = str(error)
            notify(WATCHDOG=1, STATUS=problem)
        if problem and problem != self._logged_problem:
            log.error("%s", storable(problem))
        self._logged_problem = problem
        return RUN_INTERVAL_S if self._runner.child else IDLE_INTERVAL_S

    def reload(self) -> None:
        notify(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
        try:
            settings = _load(self._settings_file)
            job_for(settings.daemon.suite)
            self._idle.configure(settings)
        except (EdgeError, OSError) as error:
            log.error("keeping the old settings: %s", error)
        else:
            self._runner.configure(settings)
            log.info("reloaded the settings")
        notify(READY=1)

    def stop(self) -> None:
        notify(STOPPING=1)
        self._runner.stop()
        self._idle.release()
        if (live := read_live()) and live.pid == os.getpid():
            clear_live()
        log.info("stopped")

    def _step(self, now_s: float) -> None:
        if child := self._runner.child:
            if self._runner.supervise(child, now_s):
                notify(WATCHDOG=1)
            self._relay_metrics(now_s)
            # While a run starts up or writes its reports, it has no state of its own.
            self._show(self._state(self._runner.describe(now_s)))
        elif someone_waits() or bench_is_busy():
            self._idle.release()
            self._runner.stand_back(now_s)
            notify(WATCHDOG=1, STATUS="Standing back while another run has the bench.")
            self._relay_metrics(now_s)
        else:
            self._runner.start_if_due(now_s)
            notify(WATCHDOG=1, STATUS=self._runner.describe(now_s))
            if self._runner.child:
                self._idle.release()
            else:
                self._publish_reading(now_s)

    def _publish_reading(self, now_s: float) -> None:
        reading = self._idle.read(now_s)
        problem = f"No power reading: {reading.problem}" if reading.problem else None
        state = self._state(problem or self._runner.describe(now_s))
        state = replace(state, meter=reading.meter, power_w=reading.power_w, health=reading.health)
        self._show(state)
        self._publish_metrics(state, now_s)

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

    def _relay_metrics(self, now_s: float) -> None:
        """Keep the metrics fresh under back-to-back runs, from those runs' own readings."""
        live = read_live()
        if live and live.power_w is not None and time.monotonic() - live.time_s < IDLE_INTERVAL_S:
            self._publish_metrics(live, now_s)

    def _publish_metrics(self, state: LiveState, now_s: float) -> None:
        alarms = state.power_w is None, state.health and state.health.throttle_bits
        changed = alarms != self._metrics_alarms
        if now_s - self._metrics_s >= (
            METRICS_CHANGE_INTERVAL_S if changed else METRICS_INTERVAL_S
        ):
            self._metrics_s, self._metrics_alarms = now_s, alarms
            publish_board(state)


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
                arrived, _ = signals.wait(service.step(time.monotonic()))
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
