"""Signals as events for a loop to wait on, so that none strikes in the middle of a step."""

import ctypes
import os
import select
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl


class Signals:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    def wait(self, timeout_s: float, *descriptors: int) -> tuple[set[int], list[int]]:
        """The signals that arrived, and which of `descriptors` can be read."""
        ready = select.select([self._pipe, *descriptors], [], [], max(0.0, timeout_s))[0]
        arrived = set(os.read(self._pipe, 256)) if self._pipe in ready else set()
        return arrived, [descriptor for descriptor in ready if descriptor != self._pipe]


@contextmanager
def catching(*numbers: int) -> Iterator[Signals]:
    read_end, write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    previous_descriptor = signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    previous = {number: signal.signal(number, lambda *_: None) for number in numbers}
    try:
        yield Signals(read_end)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(previous_descriptor)
        os.close(read_end)
        os.close(write_end)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Descendants whose parent ends become this process's children, so that none is lost."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
