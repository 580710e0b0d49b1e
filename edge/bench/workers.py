"""Runs a job in a worker process, so that a crash or a hang costs that job alone."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any, TypeVar

from edge.errors import DeviceError

T = TypeVar("T")

# A job calls this with news for the parent, and with how long to wait for more before giving up.
Send = Callable[[Any, float], None]

_START_PATIENCE_S = 30.0
_LOAD_BYTES_PER_S = 2e6  # well under a poor SD card
_EXIT_GRACE_S = 5.0


class WorkerError(DeviceError):
    """The worker crashed or hung."""


def load_patience_s(size_bytes: int) -> float:
    """How long a worker may take to load a model and run it once."""
    return _START_PATIENCE_S + size_bytes / _LOAD_BYTES_PER_S


def call(
    job: Callable[[Send], T],
    patience_s: float = _START_PATIENCE_S,
    on_message: Callable[[Any], None] = lambda _: None,
) -> T:
    """Run `job`, which must pickle, and return its result or raise its EdgeError."""
    reader, writer = Pipe(duplex=False)
    with reader, writer, _memory_file() as job_file, _memory_file() as log:
        pickle.dump(job, job_file)
        job_file.seek(0)
        arguments = [str(writer.fileno()), str(os.getpid())]
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "edge.bench.worker", *arguments],
            stdin=job_file,
            stdout=log,
            stderr=log,
            pass_fds=[writer.fileno()],
            # numpy's BLAS threads would spin at start-up, and nothing here needs them.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the parent
        )
        try:
            writer.close()
            result: T = _listen(reader, patience_s, on_message)
            return result
        except (EOFError, ConnectionError):
            raise WorkerError(_describe_death(worker, log)) from None
        finally:
            worker.kill()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_EXIT_GRACE_S)


def _listen(reader: Connection, patience_s: float, on_message: Callable[[Any], None]) -> Any:
    while reader.poll(patience_s):
        kind, body, patience_s = reader.recv()
        if kind == "result":
            return body
        if kind == "error":
            raise body
        if kind == "crash":
            raise WorkerError(f"the worker {body}")
        on_message(body)
    raise WorkerError(f"the worker hung, and was ended at a timeout of {patience_s:.0f} s")


def _describe_death(worker: "subprocess.Popen[bytes]", log: IO[bytes]) -> str:
    with suppress(subprocess.TimeoutExpired):
        worker.wait(_EXIT_GRACE_S)
    code = worker.returncode or 0
    if code == -signal.SIGKILL:
        return (
            "the worker was killed by SIGKILL, which usually means that memory ran out "
            "(`dmesg` would say so): free some, or try a smaller variant"
        )
    names = {-number: f"was killed by {number.name}" for number in signal.Signals}
    log.seek(max(0, log.seek(0, os.SEEK_END) - 300))
    last_lines = log.read().decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([f"the worker {names.get(code, f'exited with {code}')}", *last_lines])


def _memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("edge"), "w+b")
