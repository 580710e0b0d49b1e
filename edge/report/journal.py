"""Verdicts for the system log: `journalctl -t edge-profiler`, with `-p warning` for bad nights."""

import syslog
from collections.abc import Iterator
from contextlib import contextmanager

from edge.errors import EdgeError, ExitCode
from edge.records.results import Check
from edge.report.text import printable
from edge.wording import storable

_PRIORITIES = {ExitCode.OK: syslog.LOG_INFO, ExitCode.NO_VERDICT: syslog.LOG_WARNING}


def to_journal(check: Check) -> None:
    syslog.openlog("edge-profiler", syslog.LOG_PID)
    for line in (check.headline, *check.details):
        syslog.syslog(_PRIORITIES.get(ExitCode(check.exit_code), syslog.LOG_ERR), line)


@contextmanager
def failures_to_journal() -> Iterator[None]:
    """A check that cannot run leaves no verdict, and must not pass for a quiet night."""
    try:
        yield
    except (EdgeError, OSError) as error:
        message = storable(printable(f"the check could not run: {error}"))
        to_journal(Check(exit_code=ExitCode.FAILED, headline=message))
        raise
