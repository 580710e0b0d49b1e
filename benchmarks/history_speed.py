"""How long `edge history` takes on a store of 10,000 runs, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from edge.analyse.document import analyse, summarise
from edge.records.raw import RawRun
from edge.store.store import open_store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.runs import Spec, build_run

COMMANDS = (["history"], ["history", "nightly"], ["history", "--json"])


def fill_store(runs):
    """Four variants a run. The windows are left out, as history never reads their table."""
    kinds = [(r, p) for r in ("litert", "onnxruntime") for p in ("fp32", "int8")]
    raw = build_run(*(Spec(runtime=r, precision=p, accuracy=0.9) for r, p in kinds), noise=0.01)
    summary = summarise(analyse(raw))
    with open_store() as store:
        store.connection.execute("PRAGMA synchronous = OFF")
        for number in range(runs):
            identity = {"id": f"20260101-030000-{number:06x}"}
            identity["name"] = "daemon-quick" if number % 24 else "nightly"
            run = RawRun(plan=replace(raw.plan, **identity), status="complete")
            store.insert(run, replace(summary, **identity))


def history_seconds(runs=10_000, repeats=7):
    """The median wall time of each form of the command."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["EDGE_HOME"] = home
        fill_store(runs)
        return {
            " ".join(command): median(_seconds(command) for _ in range(repeats))
            for command in COMMANDS
        }


def _seconds(command):
    start_s = time.perf_counter()
    subprocess.run([sys.executable, "-m", "edge", *command], check=True, capture_output=True)
    return time.perf_counter() - start_s


if __name__ == "__main__":
    for command, seconds in history_seconds().items():
        print(f"edge {command}: {seconds:.2f} s")
