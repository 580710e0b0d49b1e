"""Keeps the schedule across restarts, so that a restart runs nothing twice."""

import time
from datetime import datetime
from pathlib import Path

import msgspec

from edge.config.places import places
from edge.daemon.schedule import Schedule
from edge.records.results import Summary
from edge.store.files import replace_file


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
