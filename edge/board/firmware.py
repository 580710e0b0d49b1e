"""Questions to the Raspberry Pi's firmware: through its mailbox, else the vcgencmd program."""

import ctypes
import os
import shutil
import stat
import struct
import subprocess
import threading
from pathlib import Path

from edge.board.deadline import call_within
from edge.errors import DeviceError

MAILBOX_DEVICES = ("/dev/vcio_gencmd", "/dev/vcio")
TIMEOUT_S = 2.0

_PROPERTY_IOCTL = 0xC0006400 | ctypes.sizeof(ctypes.c_void_p) << 16
_GENCMD_TAG = 0x00030080
_TEXT_BYTES = 1024
_HEADER = struct.Struct("<6I")
_TURN_WAIT_S = 0.5
_NO_ANSWER = "the firmware does not answer: reboot the board if this lasts"

# Held until a call really ends, so that calls do not pile up behind one that hangs.
_turn = threading.Lock()
# fcntl.ioctl would keep the GIL for the 25 ms that the PMIC takes.
_libc = ctypes.CDLL(None, use_errno=True)


def _after_fork() -> None:
    """The thread that held the turn is not in the child."""
    global _turn
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_after_fork)


class NoFirmwareError(DeviceError):
    """This machine has no such firmware, or the firmware has no such command."""


def ask(command: str) -> str:
    """The firmware's reply to a vcgencmd command, or DeviceError within about TIMEOUT_S."""
    if not _turn.acquire(timeout=_TURN_WAIT_S):
        raise DeviceError(_NO_ANSWER)
    try:
        reply = call_within(TIMEOUT_S, lambda: _ask_in_turn(command))
    except (TimeoutError, subprocess.TimeoutExpired):
        raise DeviceError(_NO_ANSWER) from None
    except OSError as error:
        raise DeviceError(f"the firmware cannot be asked ({error.strerror})") from None
    if "Command not registered" in reply:
        raise NoFirmwareError(f"this board's firmware has no {command}")
    if "Can't open device file" in reply:
        raise DeviceError(f"vcgencmd cannot open the firmware's mailbox: {_how_to_get_access()}")
    if not reply.strip() or any(sign in reply for sign in ("error=", "failed", " returned ")):
        said = " ".join(reply.split())[:80] or "nothing"
        raise DeviceError(f"the firmware answered {command} with {said}: update it and reboot")
    return reply


def _ask_in_turn(command: str) -> str:
    try:
        failure: DeviceError = NoFirmwareError("this machine has no Raspberry Pi firmware")
        for device in MAILBOX_DEVICES:
            try:
                return _ask_mailbox(device, command)
            except FileNotFoundError:
                continue
            except OSError as error:
                is_denied = isinstance(error, PermissionError)
                fix = _how_to_get_access() if is_denied else "reboot the board"
                failure = DeviceError(f"{device} cannot be used ({error.strerror}): {fix}")
        if program := shutil.which("vcgencmd"):
            return _ask_program(program, command)
        raise failure
    finally:
        _turn.release()


def _how_to_get_access() -> str:
    modes = [path.stat().st_mode for path in map(Path, MAILBOX_DEVICES) if path.exists()]
    # Newer udev rules give the group video only vcio_gencmd, which older kernels lack.
    if modes and not any(mode & stat.S_IRGRP for mode in modes):
        return (
            "only root may open it, since the kernel is older than the OS's device rules. "
            "Upgrade it (sudo apt update && sudo apt full-upgrade) and reboot"
        )
    return "join the group video (sudo usermod -aG video $USER) and log in again"


def _ask_mailbox(device: str, command: str) -> str:
    size = _HEADER.size + _TEXT_BYTES + 4
    header = _HEADER.pack(size, 0, _GENCMD_TAG, _TEXT_BYTES, 0, 0)
    message = ctypes.create_string_buffer(header + command.encode(), size)
    descriptor = os.open(device, os.O_RDONLY)
    try:
        if _libc.ioctl(descriptor, ctypes.c_ulong(_PROPERTY_IOCTL), message) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
    text = message.raw[_HEADER.size :].partition(b"\0")[0].decode(errors="replace")
    error_code = _HEADER.unpack_from(message.raw)[-1]
    return f"error={error_code} {text}" if error_code else text


def _ask_program(program: str, command: str) -> str:
    # It prints its errors on stdout, and exits 0 after some of them.
    done = subprocess.run(
        [program, *command.split()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=TIMEOUT_S,
    )
    return f"error={done.returncode} {done.stdout}" if done.returncode else done.stdout
