"""`edge.run`: a whole benchmark.

It takes a process of its own. The caller's threads then count as other load on the board, cannot
delay the sampler, and keep their signal handlers, logging and matplotlib as they set them.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Unpack

from edge.api.keywords import Place, RunKeywords, as_flags, errors_in_keywords
from edge.config.suite import OPTION_KEYS
from edge.errors import DeviceError, EdgeError
from edge.records.results import Document
from edge.signals import die_with_parent

_STOP_PATIENCE_S = 20.0


def run(*targets: Place, **keywords: Unpack[RunKeywords]) -> Document:
    """Measures and stores a run, as `edge run` does. Keywords are its flags.

    A failed row or check raises nothing: see each row's `status`, and `check.exit_code`.
    """
    job = pickle.dumps(
        ([os.fspath(target) for target in targets], as_flags(keywords, OPTION_KEYS, "run"))
    )
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,  # Ctrl-C is for the caller
    ) as process:
        try:
            answer, log = process.communicate(job)
        except BaseException:
            _stop(process)
            raise
    if process.returncode:
        last_lines = log.decode(errors="replace").strip().splitlines()[-1:]
        details = "; ".join([f"exit code {process.returncode}", *last_lines])
        raise DeviceError(f"the run's process died ({details}). `edge doctor` checks the set-up.")
    outcome: Document | Exception = pickle.loads(answer)
    if isinstance(outcome, Exception):
        with errors_in_keywords():
            raise outcome
    return outcome


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Gives it time to store its finished windows."""
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_PATIENCE_S)
    finally:
        process.kill()
        process.wait()


def _serve(caller_pid: int) -> None:
    from edge.bench.workers import stop_servers
    from edge.running import judged_run, request_of

    die_with_parent()
    if os.getppid() != caller_pid:
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # so that nothing a library prints gets into the answer
        try:
            pickle.dump(judged_run(request_of(*pickle.load(sys.stdin.buffer))), answer)
        except (EdgeError, OSError) as error:
            pickle.dump(error, answer)
        finally:
            stop_servers()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
