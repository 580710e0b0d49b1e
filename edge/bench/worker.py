"""A worker process: runs the one job on its standard input, and answers on a pipe of its own.

The pipe keeps a runtime's chatter on stdout and stderr away from the results.
"""

import os
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from edge.errors import EdgeError
from edge.signals import die_with_parent


def main(pipe_descriptor: int, parent_pid: int) -> None:
    die_with_parent()
    if os.getppid() != parent_pid:
        return
    # If memory runs out, the kernel should take this process and not the user's application.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    pipe = Connection(pipe_descriptor, readable=False)

    def send(message: object, patience_s: float) -> None:
        pipe.send(("message", message, patience_s))

    try:
        pipe.send(("result", pickle.load(sys.stdin.buffer)(send), 0))
    except EdgeError as error:
        pipe.send(("error", error, 0))
    except MemoryError:
        pipe.send(("crash", "ran out of memory", 0))
    except Exception as error:
        pipe.send(("crash", f"raised {type(error).__name__}: {error}", 0))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    # A camera's or runtime's exit handlers can hang, and the kernel frees all that they would.
    os._exit(0)
