"""The time and memory of a brief run on LiteRT and ONNX Runtime, beside an earlier revision's.

Usage: python benchmarks/start_cost.py GIT_REVISION
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

from harness import HERE, column, ratio, take_turns

FILES = [
    HERE.parent / "profiles/starter" / f"starter_int8.{suffix}" for suffix in ("tflite", "onnx")
]
BRIEF = ["--rounds", "1", "--seconds", "0.05", "--threads", "1", "--source", "pattern", "--json"]


def run_from(checkout):
    command = [sys.executable, "-P", "-m", "edge", "run", *FILES, *BRIEF]
    started_s = time.perf_counter()
    process = subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    rows = json.load(process.stdout)["results"]
    _, _, usage = os.wait4(process.pid, 0)
    figures = {"seconds": time.perf_counter() - started_s, "largest MB": usage.ru_maxrss / 1e3}
    return figures | {f"{row['runtime']} MB": row["peak_rss_mb"] for row in rows}


def main(revision=None):
    if not revision:
        print("Left out: it needs a revision. Give `make bench BENCH_START_COST=GIT_REVISION`.")
        return
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.check_output(["git", "-C", HERE.parent, "archive", revision])
        subprocess.run(["tar", "-x", "-C", other], input=archive, check=True)
        sides = {"ours": partial(run_from, HERE.parent), "other": partial(run_from, other)}
        take_turns(sides, 1)  # compiles both
        ours, theirs = take_turns(sides).values()
    for key in ours[0]:
        a, b = column(ours, key), column(theirs, key)
        print(f"{key:16}{ratio(a, b, 3)}: {median(a):.2f} against {median(b):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
