"""How often real runs catch a known regression, alone and beside a bursty process.

Usage: python benchmarks/regressions.py [gate] [all_cores] [nights] [peers]
BENCH_TRIES sets the tries of each gate (50).
"""

import contextlib
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from multiprocessing import Process
from pathlib import Path
from statistics import median

from harness import EDGE
from networks import conv_net
from scipy import stats

TRIES = int(os.environ.get("BENCH_TRIES", "50"))
PEER_TRIES = max(2, TRIES // 10)
NIGHTS = 20
QUIET = ["--source", "pattern", "--quiet"]
FLAGS = ["--threads", "1", *QUIET]
SETUP = """
import os; os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
options = onnxruntime.SessionOptions(); options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession({path!r}, options, ["CPUExecutionProvider"])
feed = {{"image": numpy.ones((1, 3, 32, 32), "f4")}}
"""


def bursts(seed):
    """Takes up to a core, at random."""
    rng = random.Random(seed)
    while True:
        until_s = time.monotonic() + rng.uniform(0.02, 0.6)
        while time.monotonic() < until_s:
            pass
        time.sleep(rng.uniform(0.02, 0.6))


@contextlib.contextmanager
def load(is_on=True):
    process = Process(target=bursts, args=(time.time_ns(),), daemon=True)
    if is_on:
        process.start()
    try:
        yield
    finally:
        if is_on:
            process.kill()


def timed(command):
    began_s = time.monotonic()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    return done, time.monotonic() - began_s


def try_gate(name, new, old, flags):
    with load():
        tries = [timed([*EDGE, "run", new, "--against", old, *flags]) for _ in range(TRIES)]
    codes, times_s = Counter(done.returncode for done, _ in tries), [s for _, s in tries]
    print(
        f"--against, {name}, under load: exits {dict(codes)}, "
        f"median {median(times_s):.1f} s, longest {max(times_s):.1f} s",
        flush=True,
    )


def gate(nets):
    try_gate("the same file", nets[50], nets[50], FLAGS)
    try_gate("10% more", nets[55], nets[50], FLAGS)
    try_gate("5% more, min_effect 2%", nets[63], nets[60], [*FLAGS, "--min-effect", "2%"])


def all_cores(nets):
    try_gate("the same file on all cores", nets[50], nets[50], QUIET)
    try_gate("10% more on all cores", nets[55], nets[50], QUIET)


def nights(nets):
    model = nets[50].with_name("nightly.onnx")
    command = [*EDGE, "run", model, "--check", "--max-seconds", "6", *FLAGS]
    for name, layers, count in (("one file", 50, NIGHTS), ("then 10% more", 55, 4)):
        shutil.copy(nets[layers], model)
        codes = []
        for night in range(count):
            with load(night % 2):
                codes.append(timed(command)[0].returncode)
        print(f"--check, {name}: quiet nights {codes[::2]}, loaded {codes[1::2]}", flush=True)


def by_edge(new, old):
    return timed([*EDGE, "run", new, "--against", old, *FLAGS])[0].returncode == 3


def is_regression(new_s, old_s):
    """The gate's own rule: significant, and over 5%."""
    is_significant = stats.ttest_ind(new_s, old_s, equal_var=False).pvalue < 0.05
    return is_significant and sum(new_s) / len(new_s) > 1.05 * sum(old_s) / len(old_s)


def by_pyperf(new, old):
    values_s = []
    for path in (new, old):
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.json")
            setup, statement = SETUP.format(path=str(path)), "session.run(None, feed)"
            flags = ["--fast", "--quiet", "-o", result, "-s", setup, statement]
            timed([sys.executable, "-m", "pyperf", "timeit", *flags])
            runs = json.loads(result.read_text())["benchmarks"][0]["runs"]
        values_s.append([value for run in runs for value in run.get("values", [])])
    return is_regression(*values_s)


def by_hyperfine(new, old):
    """Enough frames that Python's start does not hide the 10%, and hyperfine's least runs."""
    scripts = [
        SETUP.format(path=str(path)) + "for _ in range(100): session.run(None, feed)"
        for path in (new, old)
    ]
    with tempfile.NamedTemporaryFile() as result:
        commands = [shlex.join([sys.executable, "-c", script]) for script in scripts]
        timed(["hyperfine", "-N", "--runs", "10", "--export-json", result.name, *commands])
        return is_regression(*(each["times"] for each in json.load(result)["results"]))


def peers(nets):
    tools = {"edge": by_edge, "pyperf --fast": by_pyperf, "hyperfine": by_hyperfine}
    if not shutil.which("hyperfine"):
        print("hyperfine is left out: it is not installed.")
        del tools["hyperfine"]
    results = {name: [] for name in tools}
    with load():
        for _ in range(PEER_TRIES):
            for name, tool in tools.items():
                began_s = time.monotonic()
                outcome = tool(nets[55], nets[50]), tool(nets[50], nets[50])
                results[name].append((*outcome, (time.monotonic() - began_s) / 2))
    for name, tries in results.items():
        caught, false_alarms, times_s = zip(*tries, strict=True)
        print(
            f"{name}, under load: caught {sum(caught)} of {len(tries)}, "
            f"{sum(false_alarms)} false alarms, median {median(times_s):.1f} s a verdict"
        )


def main(*parts):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EDGE_HOME"] = folder
        nets = {
            layers: conv_net(Path(folder, f"layers{layers}.onnx"), width=32, depth=layers)
            for layers in (50, 55, 60, 63)
        }
        for part in (gate, all_cores, nights, peers):
            if not parts or part.__name__ in parts:
                part(nets)


if __name__ == "__main__":
    main(*sys.argv[1:])
