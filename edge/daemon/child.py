"""The daemon's run: an `edge run` in a process of its own, which keeps the daemon small."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

import msgspec

from edge.bench.live import read_live
from edge.config.settings import SETTINGS_VARIABLE, Settings
from edge.daemon import systemd
from edge.daemon.schedule import Outcome
from edge.daemon.suite_watch import Job
from edge.errors import ExitCode
from edge.records.results import Summary
from edge.signals import die_with_parent

EDGE_RUN = (sys.executable, "-P", "-m", "edge", "run")
GRACE_S = 10.0

_OUTPUT_BYTES = 4000


class Child:
    def __init__(self, job: Job, scheduled: bool, settings: Settings, now_s: float) -> None:
        self.job = job
        self.progress_s = now_s  # when it last got work done
        self.gave_way = False
        self._steps: int | None = None
        self._kill_s: float | None = None
        flags = ["--origin", "daemon", "--name", job.series, "--quiet"]
        flags += ["--scheduled"] if scheduled else []
        with ExitStack() as files:
            self._output = files.enter_context(tempfile.TemporaryFile())
            # The file on disk may by now hold settings that the daemon has turned down.
            accepted = files.enter_context(tempfile.NamedTemporaryFile(prefix="edge-settings-"))
            accepted.write(msgspec.yaml.encode(settings))
            accepted.flush()
            inherited = {k: v for k, v in os.environ.items() if k not in systemd.VARIABLES}
            self._process = subprocess.Popen(
                [*EDGE_RUN, *flags, "--", *job.targets],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._output,
                env=inherited | {SETTINGS_VARIABLE: accepted.name},
                process_group=0,
                # An orphan would hold the bench with nobody to make it give way.
                preexec_fn=die_with_parent,
            )
            self._files = files.pop_all()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def made_progress(self, now_s: float) -> bool:
        live = read_live()
        if live is None or live.pid != self._process.pid or live.steps == self._steps:
            return False
        self._steps, self.progress_s = live.steps, now_s
        return True

    def lost_the_race(self) -> bool:
        """Another run took the bench in the moment before this one could."""
        live = read_live()
        if self._steps is not None or live is None or live.writer != "run":
            return False
        return live.pid != self._process.pid and live.time_s > self.progress_s

    def end(self, now_s: float) -> None:
        """Ask once, which keeps the finished windows. Insist when called after the grace."""
        if self._kill_s is None:
            self._kill_s = now_s + GRACE_S
            self._process.terminate()
        elif now_s >= self._kill_s:
            self._process.kill()

    def end_and_wait(self) -> None:
        for ending in (self._process.terminate, self._process.kill):
            ending()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_S)

    def close(self) -> list[str]:
        """The end of what it printed. It is quiet unless something is wrong."""
        with self._files:
            self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            lines = self._output.read().decode(errors="replace").splitlines()
        return [line.removeprefix("error: ") for line in lines if line.strip()]


def outcome_of(exit_code: int, stored: Summary | None, gave_way: bool) -> Outcome:
    """`stored` is the run that the child left in the store."""
    if stored and stored.status == "complete":
        return Outcome.CUT_SHORT if _a_device_failed(stored) else Outcome.DONE
    if gave_way:
        return Outcome.GAVE_WAY
    if exit_code == ExitCode.BAD_INPUT:
        return Outcome.REFUSED
    if exit_code == ExitCode.FAILED and not (stored and stored.results):
        return Outcome.NOT_STARTED
    return Outcome.CUT_SHORT


def _a_device_failed(run: Summary) -> bool:
    # A model that works at peak pace and fails on a stream has lost its frames.
    working = {
        (row.file, row.runtime) for row in run.results if row.fps is None and row.status != "failed"
    }
    return any(
        (row.status == "failed" and row.fps is not None and (row.file, row.runtime) in working)
        or (row.status == "invalid" and (row.dropped_samples or not row.energy_j_per_image))
        for row in run.results
    )
