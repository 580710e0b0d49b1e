"""Starts the suite's runs when they are due, and sees each to its end."""

import logging
import math
from collections import Counter
from contextlib import suppress
from datetime import timedelta

from edge.bench.lock import someone_waits
from edge.config.settings import Settings
from edge.daemon.child import Child, outcome_of
from edge.daemon.schedule import Outcome, Schedule, age_s, save_schedule, saved_schedule
from edge.daemon.suite_watch import Job, SuiteWatch
from edge.errors import EdgeError, explained
from edge.records.results import Summary
from edge.store.series import latest_of_daemon
from edge.store.store import open_store, thin

log = logging.getLogger(__name__)

# Under systemd the watchdog acts first.
STALL_LIMIT_S = 900.0


class Runner:
    def __init__(self, settings: Settings, now_s: float) -> None:
        self.child: Child | None = None
        self._settings = settings
        self._suite = SuiteWatch(settings.daemon.suite)
        self._previous_id: str | None = None
        self._last_failure: str | None = None
        self._schedule, died_in_a_run = saved_schedule() or (Schedule(), False)
        if died_in_a_run:
            log.warning("the daemon's last run never ended")
            self._schedule.finish(Outcome.CUT_SHORT, now_s)
            self._save_schedule()

    def configure(self, settings: Settings) -> None:
        """Also gives a run that failed another chance at once."""
        self._settings = settings
        self._suite = SuiteWatch(settings.daemon.suite)
        self._last_failure = None
        self._schedule.forget()

    def stand_back(self, now_s: float) -> None:
        self._schedule.stand_back(now_s)

    def start_if_due(self, now_s: float) -> None:
        self._suite.poll(now_s)
        if self._due_job(now_s):
            self._suite.look(now_s)  # a copy may have begun since the last look
            if job := self._due_job(now_s):
                self._start(job, now_s)

    def supervise(self, child: Child, now_s: float) -> bool:
        """Whether the run got anywhere since the last call."""
        if child.exit_code is not None:
            self._finish(child, child.exit_code, now_s)
            return True
        progressed = child.made_progress(now_s)
        child.gave_way = child.gave_way or someone_waits() or child.lost_the_race()
        if child.gave_way or now_s - child.progress_s > STALL_LIMIT_S:
            child.end(now_s)
        return progressed

    def stop(self) -> None:
        if self.child:
            self.child.end_and_wait()
            self.child.close()
            self.child = None
        self._schedule.forget()
        self._save_schedule()

    @property
    def problem(self) -> str | None:
        return self._suite.problem

    def describe(self, now_s: float) -> str:
        if self.child:
            return f"Running {self.child.job.series}."
        if self._suite.problem:
            return f"The suite cannot run: {self._suite.problem}"
        if self._suite.job is None:
            return "Waiting for the suite's files to stop changing."
        due_s = self._schedule.due_s(self._settings.daemon.every_s)
        when = "when the suite or a model file changes" if due_s is None else _in(due_s - now_s)
        plan = f"The next run of {self._suite.job.series} starts {when}"
        if self._last_failure:
            return f"{plan}, or on a reload. The last one failed: {self._last_failure}"
        return f"{plan}."

    def _due_job(self, now_s: float) -> Job | None:
        job = self._suite.job
        if job is None:
            return None
        if job.fingerprint != self._schedule.fingerprint:
            self._adopt(job, now_s)
        due_s = self._schedule.due_s(self._settings.daemon.every_s)
        return job if due_s is not None and due_s <= now_s else None

    def _adopt(self, job: Job, now_s: float) -> None:
        has_result = False
        # The run itself says what is wrong with the store, and sets a damaged one aside.
        with suppress(EdgeError), open_store(write=False) as store:
            has_result = store.latest_fingerprint(job.series) == job.fingerprint
        self._schedule.adopt(job.fingerprint, has_result)
        self._last_failure = None
        if self._schedule.last_start_s is None:
            latest = _latest_run(job.series)
            self._schedule.last_start_s = now_s - (age_s(latest) if latest else 0)

    def _start(self, job: Job, now_s: float) -> None:
        previous = _latest_run(job.series)
        self._previous_id = previous.id if previous else None
        self._schedule.begin(now_s)
        scheduled = self._schedule.owed == "scheduled"
        try:
            self.child = Child(job, scheduled, self._settings, now_s)
        except OSError as error:
            self._schedule.finish(Outcome.NOT_STARTED, now_s)
            self._last_failure = explained(error)
            log.error("%s", self.describe(now_s))
            return
        why = "it is on the schedule" if scheduled else "the suite as it is now has no result"
        log.info("starting %s: %s", job.series, why)
        self._save_schedule()

    def _finish(self, child: Child, exit_code: int, now_s: float) -> None:
        self.child = None
        output = child.close()
        latest = _latest_run(child.job.series)
        stored = latest if latest and latest.id != self._previous_id else None
        outcome = outcome_of(exit_code, stored, child.gave_way)
        self._schedule.finish(outcome, now_s)
        self._save_schedule()
        self._last_failure = None
        if outcome is Outcome.GAVE_WAY:
            self._schedule.stand_back(now_s)
            log.info("gave way to another run")
            return
        if outcome is not Outcome.DONE:
            self._last_failure = _cause(stored, output, exit_code)
        for line in output:
            if line != self._last_failure:
                log.warning("%s", line)
        if outcome is Outcome.DONE and stored:
            log.info("stored %s as run %s: %s", stored.name, stored.id, _tally(stored))
        else:
            log.error("%s", self.describe(now_s))
        if stored:
            with open_store() as store:
                thin(store, self._settings.daemon.keep_runs, self._settings.daemon.keep_days)

    def _save_schedule(self) -> None:
        with suppress(OSError):
            save_schedule(self._schedule, running=self.child is not None)


def _latest_run(series: str) -> Summary | None:
    with suppress(EdgeError), open_store(write=False) as store:
        return latest_of_daemon(store, series)
    return None


def _tally(run: Summary) -> str:
    counts = Counter(row.status for row in run.results)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def _cause(stored: Summary | None, output: list[str], exit_code: int) -> str:
    if stored and stored.status == "complete":
        problems = [problem for row in stored.results for problem in row.problems]
        return "; ".join(dict.fromkeys(problems))
    if exit_code < 0:
        return f"it was ended by signal {-exit_code}"
    return output[-1] if output else f"it exited with {exit_code}"


def _in(seconds: float) -> str:
    return f"in {timedelta(seconds=math.ceil(max(0.0, seconds)))}"
