"""Failures that a user can act on, and the exit codes that scripts rely on."""

import errno
from enum import IntEnum

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIXES: dict[int | None, str] = {
    **dict.fromkeys(_DISK_FULL, "Free some space, or choose another disk."),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Change its permissions, or name another place."),
    errno.EROFS: "Remount its disk for writing, or choose another.",
    errno.EIO: "Check its disk.",
}


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    REGRESSION = 3
    NO_VERDICT = 4
    INTERRUPTED = 130


class EdgeError(Exception):
    """Shown as one message, with no traceback. The text names the cause, then the fix."""

    exit_code = ExitCode.FAILED


class InputError(EdgeError):
    """A flag or a file is wrong."""

    exit_code = ExitCode.BAD_INPUT


class OutOfScopeError(InputError):
    """A sound model file that edge cannot use: a detector, say, or one for an accelerator."""


class ConditionsError(EdgeError):
    """Heat, load or readings that disagree allow no result."""

    exit_code = ExitCode.NO_VERDICT


class DeviceError(EdgeError):
    """A camera, sensor, runtime or disk is absent or has failed."""


def explained(error: Exception, action: str = "use", path: object = None) -> str:
    """An error as a message. The system's gets its file, and a fix that suits its cause."""
    if not isinstance(error, OSError):
        return str(error)
    path = path or error.filename
    if error.errno in _DISK_FULL and action == "use":
        action, path = "write", path or "a file"
    return f"cannot {action} {path}: {error.strerror}. {fix_for(error)}" if path else str(error)


def fix_for(error: OSError) -> str:
    return _FIXES.get(error.errno, "Check the path.")
