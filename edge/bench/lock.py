"""The bench lock, which keeps two benchmarks from overlapping.

flock is not fair, so a waiter also holds a shared lock on a second file, and the daemon gives way
when it sees one. Neither file is ever unlinked, and the kernel frees both when a process dies.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.bench.live import read_live
from edge.config.places import places
from edge.errors import DeviceError

_BENCH = "bench.lock"
_WAITING = "waiting.lock"
_POLL_S = 0.1


@contextmanager
def bench_lock(
    wait_s: float, on_wait: Callable[[str], None] | None = None, announce: bool = True
) -> Iterator[None]:
    """Hold the lock. `on_wait` is told, once, who has it."""
    with _opened(_BENCH) as bench:
        if not _try_lock(bench, fcntl.LOCK_EX):
            _wait(bench, wait_s, on_wait, announce)
        yield


def bench_is_busy() -> bool:
    with _opened(_BENCH) as bench:
        return not _try_lock(bench, fcntl.LOCK_SH)


def someone_waits() -> bool:
    with _opened(_WAITING) as waiting:
        return not _try_lock(waiting, fcntl.LOCK_EX)


def _wait(bench: int, wait_s: float, on_wait: Callable[[str], None] | None, announce: bool) -> None:
    deadline_s = time.monotonic() + wait_s
    with _opened(_WAITING) as waiting:
        while True:
            if announce:
                _try_lock(waiting, fcntl.LOCK_SH)
            time.sleep(_POLL_S)
            if _try_lock(bench, fcntl.LOCK_EX):
                return
            if time.monotonic() >= deadline_s:
                raise DeviceError(
                    f"{_holder()} is still measuring after a wait of {wait_s:g} s. Try again when "
                    f"it has ended, or raise lock_wait_s in {places().settings_file}."
                )
            if on_wait:
                on_wait(_holder())
                on_wait = None


def _holder() -> str:
    state = read_live()
    if state is None or state.writer != "run":
        return "another edge command"
    return f"the run {state.name!r} of user {state.user} (pid {state.pid})"


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(name: str) -> Iterator[int]:
    where = places()
    path = where.runtime_dir / name
    try:
        if where.is_service:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        fix = (
            "Run `sudo systemd-tmpfiles --create`."
            if where.is_service
            else "Make that folder writable, or set EDGE_HOME to another."
        )
        raise DeviceError(f"cannot open the lock {path}: {error.strerror}. {fix}") from error
    try:
        yield descriptor
    finally:
        os.close(descriptor)
