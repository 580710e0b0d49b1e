"""Talking to systemd: the notification socket and the journal."""

import contextlib
import logging
import os
import socket
import sys

from edge.wording import printable

VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")

_SYSLOG_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4}


def notify(**fields: object) -> None:
    """Send sd_notify(3) fields. Outside systemd there is nobody to tell."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    message = "\n".join(f"{key}={_squeezed(str(value))}" for key, value in fields.items())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
        sender.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, address)


def _squeezed(text: str) -> str:
    """A line break in a user's file name would start a new field or journal entry."""
    return printable(" ".join(text.split()))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_LineFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])


class _LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = _squeezed(record.getMessage())
        if _stderr_is_journal():
            return f"<{_SYSLOG_PRIORITIES.get(record.levelno, 6)}>{message}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {message}"


def _stderr_is_journal() -> bool:
    # A desktop's shells inherit the variable too, so its value has to match.
    stream = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
