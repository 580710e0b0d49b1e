"""Failures that a user can act on, and the exit codes that scripts rely on."""

from enum import IntEnum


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
