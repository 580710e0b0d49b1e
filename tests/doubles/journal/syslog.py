"""The system log as a file: FAKE_JOURNAL gets a line of "tag priority message" for each entry."""

import os
from pathlib import Path

LOG_ERR, LOG_WARNING, LOG_INFO = 3, 4, 6
LOG_PID = 1

_tags = []


def openlog(ident, logoption=0):
    _tags.append(ident)


def syslog(priority, message):
    with Path(os.environ["FAKE_JOURNAL"]).open("a") as journal:
        print(_tags[-1], priority, message, file=journal)
