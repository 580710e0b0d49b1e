"""When the next run is due. All times are monotonic, so a clock that jumps changes nothing.

The schedule is saved, so that a restart runs nothing twice.
"""

import time
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from edge.config.places import places
from edge.records.results import Summary
from edge.store.files import replace_file

FIRST_RETRY_S = 5.0
LONGEST_RETRY_S = 600.0
LONGEST_PAUSE_S = 60.0
MOST_ATTEMPTS = 4


class Outcome(Enum):
    DONE = auto()  # even if variants failed, since another run would end the same way
    REFUSED = auto()  # the suite or a model file is wrong
    GAVE_WAY = auto()
    NOT_STARTED = auto()  # a device was missing, so trying again costs next to nothing
    CUT_SHORT = auto()  # a device or the run itself failed midway


def back_off_s(failures: int, longest_s: float) -> float:
    return min(longest_s, FIRST_RETRY_S * 2.0 ** min(failures - 1, 20))


class Schedule(Struct, kw_only=True):
    last_start_s: float | None = None
    fingerprint: str = ""  # the fields below are about the suite with this fingerprint
    owed: Literal["new", "scheduled"] | None = None  # why a run is under way or still wanted
    attempts: int = 0  # at the owed run, counting only those that kept the board busy
    failures: int = 0
    yields: int = 0
    retry_s: float = 0.0  # no run starts before this, after a failure
    resume_s: float = 0.0  # nor before this, after someone else's run

    def adopt(self, fingerprint: str, has_result: bool) -> None:
        """Start afresh with this state of the suite and its model files."""
        self.forget()
        self.fingerprint = fingerprint
        self.owed = None if has_result else "new"

    def forget(self) -> None:
        """Drop all but the timer."""
        self.fingerprint, self.owed = "", None
        self.attempts = self.failures = self.yields = 0
        self.retry_s = 0.0

    def due_s(self, every_s: float | None) -> float | None:
        not_before_s = max(self.retry_s, self.resume_s)
        if self.owed:
            return not_before_s
        if every_s is None or self.last_start_s is None:
            return None
        return max(self.last_start_s + every_s, not_before_s)

    def begin(self, now_s: float) -> None:
        self.owed = self.owed or "scheduled"
        self.last_start_s = now_s
        self.attempts += 1

    def finish(self, outcome: Outcome, now_s: float) -> None:
        if outcome in (Outcome.GAVE_WAY, Outcome.NOT_STARTED):
            self.attempts = max(0, self.attempts - 1)
        if outcome is Outcome.DONE:
            self.failures = self.yields = 0
        elif outcome is Outcome.GAVE_WAY:
            self.yields += 1
        else:
            self.failures += 1
            self.retry_s = now_s + back_off_s(self.failures, LONGEST_RETRY_S)
        # A fault that always strikes midway must not take the board again and again.
        if outcome in (Outcome.DONE, Outcome.REFUSED) or self.attempts >= MOST_ATTEMPTS:
            self.owed, self.attempts = None, 0

    def stand_back(self, now_s: float) -> None:
        """Someone has the bench. People run one benchmark after another, so leave a pause."""
        self.resume_s = now_s + back_off_s(max(1, self.yields), LONGEST_PAUSE_S)


class _Saved(msgspec.Struct):
    boot_id: str  # monotonic times mean nothing after a reboot
    schedule: Schedule
    running: bool


def save_schedule(schedule: Schedule, running: bool) -> None:
    replace_file(_file(), msgspec.json.encode(_Saved(_boot_id(), schedule, running)), durable=False)


def saved_schedule() -> tuple[Schedule, bool] | None:
    """This boot's schedule, and whether the daemon died in the middle of a run."""
    try:
        saved = msgspec.json.decode(_file().read_bytes(), type=_Saved)
    except (OSError, msgspec.DecodeError):
        return None
    return (saved.schedule, saved.running) if saved.boot_id == _boot_id() else None


def age_s(run: Summary) -> float:
    """Only the wall clock spans a reboot. One that is not set yet is behind: that gives 0."""
    return max(0.0, time.time() - datetime.fromisoformat(run.started).timestamp())


def _file() -> Path:
    return places().runtime_dir / "schedule.json"


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()
