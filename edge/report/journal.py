"""Verdicts for the system log: `journalctl -t edge-profiler`, with `-p warning` for bad nights."""

import syslog

from edge.errors import ExitCode
from edge.records.results import Check

_PRIORITIES = {ExitCode.OK: syslog.LOG_INFO, ExitCode.NO_VERDICT: syslog.LOG_WARNING}


def to_journal(check: Check) -> None:
    syslog.openlog("edge-profiler", syslog.LOG_PID)
    for line in (check.headline, *check.details):
        syslog.syslog(_PRIORITIES.get(ExitCode(check.exit_code), syslog.LOG_ERR), line)
