"""Runs jobs in worker processes, so that a crash or a hang costs that job alone."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any, Self, TypeVar

from edge.bench.worker import EXIT_GRACE_S
from edge.bench.worker import Send as Send
from edge.errors import DeviceError
from edge.records.raw import COMMAND
from edge.runtimes import RUNTIMES

T = TypeVar("T")
Listener = Callable[[Any], None]

_START_PATIENCE_S = 30.0
_LOAD_BYTES_PER_S = 2e6  # well under a poor SD card
_FREE_SOME = "free some memory, or try a smaller variant"
_COMMAND_MODULES: tuple[str, ...] = ("edge.bench.window", "edge.workloads.command")
_TIMING_MODULES = ("edge.bench.window", "edge.workloads.model")


class WorkerError(DeviceError):
    """The worker crashed or hung."""

    def __init__(self, subject: str, event: str, fix: str) -> None:
        super().__init__(f"{subject} {event}" + (f": {fix}" if fix else ""))
        self.event = event  # for a caller whose job has another subject and fix


def load_patience_s(size_bytes: int) -> float:
    """How long a worker may take to load a model and run it once."""
    return _START_PATIENCE_S + size_bytes / _LOAD_BYTES_PER_S


def call(
    job: Callable[[Send], T],
    patience_s: float = _START_PATIENCE_S,
    on_message: Listener = lambda _: None,
    runtime: str | None = None,
) -> T:
    """Run `job`, which must pickle, and return its result or raise its EdgeError."""
    with Worker(job, patience_s, runtime) as worker:
        result: T = worker.result(on_message)
        return result


class Worker:
    """A job that has been started. Its process has `runtime` imported, and no other."""

    def __init__(
        self,
        job: Callable[[Send], object],
        patience_s: float,
        runtime: str | None,
        whose: str = "",  # follows the runtime's name in an error
    ):
        self._patience_s, self._runtime, self._whose = patience_s, runtime, whose
        self._server = _server_for(runtime)
        self._log = os.fdopen(os.memfd_create("edge"), "w+b")
        self._pipe, theirs = Pipe()
        self._pid: int | None = None
        try:
            with theirs:
                self._pid = self._ask(b"start", [theirs.fileno(), self._log.fileno()])
            self.order(job)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._pipe, self._log, suppress(WorkerError):
            self._end()

    def order(self, message: object) -> None:
        """Answer a job that has paused."""
        with suppress(ConnectionError):  # `result` says how it died
            self._pipe.send(message)

    def result(self, on_message: Listener = lambda _: None) -> Any:
        """What the job returns, or hands over when it pauses."""
        while self._pipe.poll(self._patience_s):
            try:
                kind, body, self._patience_s = self._pipe.recv()
            except (EOFError, ConnectionError):
                raise self._death(self._end()) from None
            if kind == "result":
                return body
            if kind == "error":
                raise body
            if kind == "memory":
                raise self._error("ran out of memory", _FREE_SOME)
            if kind == "crash":
                raise self._error(f"met an unexpected error ({body})")
            on_message(body)
        raise self._error(_hung(self._patience_s))

    def _end(self) -> int:
        pid, self._pid = self._pid, None
        return self._ask(b"%d" % pid) if pid else 0

    def _ask(self, request: bytes, descriptors: Sequence[int] = ()) -> int:
        try:
            return self._server.ask(request, descriptors)
        except TimeoutError:
            raise self._error(_hung(_START_PATIENCE_S)) from None
        except (OSError, ValueError):  # a runtime crashed on import, say
            raise self._death(self._server.process.returncode or 0) from None

    def _death(self, code: int) -> WorkerError:
        if code == -signal.SIGKILL:
            return self._error(
                f"{_died(code)}, which usually means that memory ran out", _FREE_SOME
            )
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return self._error(_died(code) + (f" ({lines[-1].rstrip('.')})" if lines else ""))

    def _error(self, event: str, fix: str = "") -> WorkerError:
        if self._runtime not in RUNTIMES:
            return WorkerError("its process", event, fix)
        title = RUNTIMES[self._runtime].title
        fix = fix or f"check {title} with `edge doctor`, and if it is sound export the model again"
        return WorkerError(title + self._whose, event, fix)


class _ForkServer:
    def __init__(self, modules: Sequence[str]) -> None:
        self._turn = threading.Lock()
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_START_PATIENCE_S + EXIT_GRACE_S)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "edge.bench.worker", str(theirs.fileno()), *modules],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # numpy's BLAS threads would spin at start-up, and no thread survives a fork.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the parent
            )

    def ask(self, request: bytes, descriptors: Sequence[int] = ()) -> int:
        with self._turn:
            try:
                socket.send_fds(self._control, [request], descriptors)
                return int(self._control.recv(32))
            except BaseException:
                self.close()  # or its late answer would be taken for the next one's
                raise

    def close(self) -> None:
        """It ends its workers, and all that they started."""
        self._control.close()
        for ending in (self.process.terminate, self.process.kill):
            ending()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(EXIT_GRACE_S)


_servers: dict[str | None, _ForkServer] = {}
_servers_turn = threading.Lock()


def start_servers(runtimes: Iterable[str]) -> None:
    """Lets them do their importing while this process does its own."""
    for runtime in runtimes:
        _server_for(runtime)


def stop_servers() -> None:
    with _servers_turn:
        while _servers:
            _servers.popitem()[1].close()


def _server_for(runtime: str | None) -> _ForkServer:
    with _servers_turn:
        if runtime not in _servers or _servers[runtime].process.poll() is not None:
            modules = _COMMAND_MODULES if runtime == COMMAND else ()
            if runtime and runtime != COMMAND:
                modules = (*_TIMING_MODULES, *RUNTIMES[runtime].modules)
            _servers[runtime] = _ForkServer(modules)
        return _servers[runtime]


def _hung(patience_s: float) -> str:
    return f"hung, and was ended at a timeout of {patience_s:.0f} s"


def _died(code: int) -> str:
    names = {-number: f"was killed by {number.name}" for number in signal.Signals}
    return names.get(code, f"exited with {code}")
