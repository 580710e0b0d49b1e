"""The fork server, and the workers that it starts.

The server imports what its workers need, once. Each worker is a fresh fork of it that runs one
job, and answers on a socket of its own, away from a runtime's chatter on stdout and stderr.
"""

import ctypes
import importlib
import mmap
import os
import re
import signal
import socket
import sys
import time
from array import array
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from edge.board import cpu
from edge.errors import EdgeError
from edge.signals import adopt_orphans, die_with_parent
from edge.wording import reason_of

EXIT_GRACE_S = 5.0
_PAGE_IS_PRESENT = 1 << 63


class Send:
    """A job's line to its parent."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def __call__(self, message: object, patience_s: float) -> None:
        """News, and how long the parent should wait for more before it gives up."""
        self._pipe.send(("message", message, patience_s))

    def pause(self, result: object, patience_s: float) -> Any:
        """Hand over a result, and sleep until the parent's next order."""
        self._pipe.send(("result", result, patience_s))
        return self._pipe.recv()


def serve(control: socket.socket, modules: list[str]) -> None:
    """A request with descriptors starts a worker, and one with a pid ends it."""
    pages = _preload(modules)
    adopt_orphans()
    workers: set[int] = set()
    while True:
        request, descriptors, _, _ = socket.recv_fds(control, 32, 2)
        if not request:
            return
        if not descriptors:
            exit_code = _end(int(request))
            workers.discard(int(request))
            _end_all_but(workers)
            control.send(b"%d" % exit_code)
            continue
        server_pid = os.getpid()
        if (pid := os.fork()) == 0:
            try:
                control.close()
                _work(descriptors[0], descriptors[1], server_pid, pages)
            finally:
                # A camera's or runtime's exit handlers can hang, and the kernel frees all anyway.
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        workers.add(pid)
        control.send(b"%d" % pid)


def _preload(modules: list[str]) -> "array[int]":
    """Returns the libraries' resident pages.

    A fork starts without those, so each worker touches them again. Its memory is then what a
    program that imported the same modules would hold.
    """
    pages = array("Q")
    with suppress(OSError), Path("/proc/self/pagemap").open("rb", buffering=0) as pagemap:
        for module in modules:
            with suppress(Exception):  # the worker meets the same error, and reports it
                importlib.import_module(module)
        maps = Path("/proc/self/maps").read_bytes()
        for start, end in re.findall(rb"^(\w+)-(\w+) r\S+ \S+ \S+ [1-9]", maps, re.MULTILINE):
            addresses = range(int(start, 16), int(end, 16), mmap.PAGESIZE)
            pagemap.seek(8 * addresses.start // mmap.PAGESIZE)
            entries = array("Q", pagemap.read(8 * len(addresses)))
            pages.extend(
                at for at, e in zip(addresses, entries, strict=False) if e & _PAGE_IS_PRESENT
            )
    return pages


def _work(socket_fd: int, log_fd: int, server_pid: int, pages: "array[int]") -> None:
    die_with_parent()
    if os.getppid() != server_pid:
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    for stream in (1, 2):
        os.dup2(log_fd, stream)
    # If memory runs out, the kernel should take this process and not the user's application.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    for address in pages:
        ctypes.c_char.from_address(address).value  # noqa: B018 (the read maps the page)
    pipe = Connection(socket_fd)
    try:
        pipe.send(("result", pipe.recv()(Send(pipe)), 0))
    except EdgeError as error:
        pipe.send(("error", error, 0))
    except MemoryError:
        pipe.send(("memory", None, 0))
    except Exception as error:
        pipe.send(("crash", f"{type(error).__name__}: {reason_of(error)}", 0))


def _end(pid: int) -> int:
    """Its exit code. One that is stuck in a driver is left behind."""
    os.kill(pid, signal.SIGKILL)
    deadline_s = time.monotonic() + EXIT_GRACE_S
    while time.monotonic() < deadline_s:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.001)
    return 0


def _end_all_but(workers: set[int]) -> None:
    """What a command left running comes to us when its worker ends, a generation at a time."""
    deadline_s = time.monotonic() + EXIT_GRACE_S
    while (orphans := set(cpu.children()) - workers) and time.monotonic() < deadline_s:
        for pid in orphans:
            with suppress(OSError):
                _end(pid)


if __name__ == "__main__":
    for _signal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(_signal, signal.default_int_handler)
    try:
        serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    finally:
        _end_all_but(set())
        os._exit(0)
