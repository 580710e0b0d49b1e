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
_COMMAND_MODULES: tuple[str, ...] = ("edge.bench.window", "edge.workloads.command")
_TIMING_MODULES = ("edge.bench.window", "edge.workloads.model")


class WorkerError(DeviceError):
    """The worker crashed or hung."""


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
        name: str = "the worker",
    ):
        self._patience_s, self._name = patience_s, name
        self._server = _server_for(runtime)
        self._log = os.fdopen(os.memfd_create("edge"), "w+b")
        self._pipe, theirs = Pipe()
        self._pid: int | None = None
        try:
            with theirs:
                self._pid = self._server.ask(b"start", [theirs.fileno(), self._log.fileno()])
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
                raise self._death() from None
            if kind == "result":
                return body
            if kind == "error":
                raise body
            if kind == "crash":
                raise WorkerError(f"{self._name} {body}")
            on_message(body)
        raise _hung(self._name, self._patience_s)

    def _end(self) -> int:
        pid, self._pid = self._pid, None
        return self._server.ask(b"%d" % pid) if pid else 0

    def _death(self) -> WorkerError:
        code = self._end()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return _died(self._name, code, lines[-1:])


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
            except BaseException as error:
                self.close()  # or its late answer would be taken for the next one's
                if isinstance(error, TimeoutError):
                    raise _hung("the worker", _START_PATIENCE_S) from None
                if isinstance(error, OSError | ValueError):  # a runtime crashed on import, say
                    raise _died("the worker", self.process.returncode or 0, []) from None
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


def _hung(name: str, patience_s: float) -> WorkerError:
    return WorkerError(f"{name} hung, and was ended at a timeout of {patience_s:.0f} s")


def _died(name: str, code: int, last_lines: list[str]) -> WorkerError:
    if code == -signal.SIGKILL:
        return WorkerError(
            f"{name} was killed by SIGKILL, which usually means that memory ran out "
            "(`dmesg` would say so): free some, or try a smaller variant"
        )
    names = {-number: f"was killed by {number.name}" for number in signal.Signals}
    return WorkerError(": ".join([f"{name} {names.get(code, f'exited with {code}')}", *last_lines]))
