"""Forks `edge` commands from a process that has imported the package, which is most of their cost.

A command still has its own process, environment, streams and exit code.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import edge  # which sets variables of its own

LIMIT_S = 300
DOUBLES = Path(__file__).parent.parent / "doubles"
# The interpreter or a library reads these once, so a fork would not see a change.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "MPL", "OPENBLAS", "ORT_")
_START_ENV = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "EDGE_HOME": os.devnull}


def can_fork(env, options):
    """Whether a fork would behave as a new process does."""

    def at_start(env):
        return {k: v for k, v in env.items() if k.startswith(_READ_AT_START) and k != "PYTHONPATH"}

    return (
        set(options) <= {"cwd", "stdin", "umask"}
        and not isinstance(options.get("stdin"), int)
        and at_start(env) == at_start(_START_ENV)
        and all(Path(folder).parent == DOUBLES for folder in _python_path(env))
        and threading.current_thread() is threading.main_thread()
    )


def run(args, env, cwd=None, stdin=None, umask=None):
    """The exit code, stdout and stderr."""
    channel = _server()
    request = {"args": args, "env": env, "cwd": str(Path(cwd or ".").absolute()), "umask": umask}
    readers, writers = zip(os.pipe(), os.pipe(), strict=True)
    with Path(os.devnull).open() as nothing, ThreadPoolExecutor() as pool:
        streams = [(stdin or nothing).fileno(), *writers]
        socket.send_fds(channel, [json.dumps(request).encode()], streams)
        for writer in writers:
            os.close(writer)
        outputs = pool.map(_drain, readers)
        try:
            return int(channel.recv(16)), *outputs
        except BaseException:
            channel.close()  # which ends the server and the command
            _server.cache_clear()
            raise


def _drain(reader):
    with os.fdopen(reader) as pipe:
        return pipe.read()


def _python_path(env):
    return list(filter(None, env.get("PYTHONPATH", "").split(os.pathsep)))


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=_START_ENV)
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def _import_all(package):
    for _, name, is_package in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not name.endswith(("__main__", "workshop")):
            with suppress(Exception):  # the command that needs it will say what is wrong
                module = importlib.import_module(name)
                if is_package:
                    _import_all(module)


def _serve():
    _import_all(edge)
    set_by_imports = {k: v for k, v in os.environ.items() if k not in _START_ENV}
    channel = socket.socket(fileno=0)
    gc.freeze()
    while True:
        message, streams, *_ = socket.recv_fds(channel, 1 << 20, 3)
        if not message:
            os._exit(0)
        if not (pid := os.fork()):
            channel.detach()
            _become(streams, set_by_imports, **json.loads(message))
        for stream in streams:
            os.close(stream)
        ended = os.pidfd_open(pid)
        if ended not in select.select([ended, channel], [], [], LIMIT_S)[0]:
            os.kill(pid, signal.SIGKILL)
        os.close(ended)
        with suppress(BrokenPipeError):
            channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(streams, set_by_imports, args, env, cwd, umask):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        mode, errors = "w" if number else "r", getattr(sys, name).errors
        stream = os.fdopen(number, mode, buffering=1, errors=errors, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    code = 0
    try:
        os.environ.clear()
        os.environ.update(set_by_imports | env)
        os.chdir(cwd)
        if umask is not None:
            os.umask(umask)
        _use_doubles(_python_path(env))
        sys.argv[1:] = args
        runpy.run_module("edge", run_name="__main__")
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    # Python's own exit, without its slow freeing of every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _use_doubles(folders):
    sys.path[:0] = folders
    doubled = {module.name for module in pkgutil.iter_modules(folders)}
    if replaced := (doubled - {"sitecustomize"}) & set(sys.modules):
        for name in list(sys.modules):
            if name.partition(".")[0] in {"edge", *replaced}:
                del sys.modules[name]
    if "sitecustomize" in doubled:
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")


if __name__ == "__main__":
    _serve()
