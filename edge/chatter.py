"""Keeps what runtimes and image decoders print off stderr, where it would make cron send mail."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Undo = Callable[[], object]


class Hush:
    """Applies a process-wide setting for as long as any thread is inside."""

    def __init__(self, apply: Callable[[], Undo]) -> None:
        self._apply = apply
        self._undo: list[Undo] = []
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def __enter__(self) -> None:
        with self._turn:
            if not self._inside:
                self._undo.append(self._apply())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._inside -= 1
            if not self._inside:
                self._undo.pop()()

    def _reset(self) -> None:
        self._turn, self._inside = threading.Lock(), 0
        while self._undo:
            self._undo.pop()()


_libc = ctypes.CDLL(None)
_libc.fopen.restype = ctypes.c_void_p
_nowhere: list[int] = []  # never closed, as another thread may be about to write to it


def _point_stream_nowhere() -> Undo:
    if not hasattr(_libc, "gnu_get_libc_version"):  # only glibc lets `stderr` be assigned
        return lambda: None
    if not _nowhere:
        _nowhere.append(_libc.fopen(os.fsencode(os.devnull), b"we"))
    stream = ctypes.c_void_p.in_dll(_libc, "stderr")
    before = stream.value
    stream.value = _nowhere[0] or before
    return lambda: setattr(stream, "value", before)


_quiet_c_stream = Hush(_point_stream_nowhere)


@contextmanager
def silenced_stderr() -> Iterator[None]:
    """Silences descriptor 2 or, where other threads may be writing to it, only C's `stderr`."""
    if threading.active_count() > 1 or not sys.__stderr__:
        with _quiet_c_stream:
            yield
        return
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
