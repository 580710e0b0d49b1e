"""What the side-by-side benchmarks share: taking turns, running each side, printing ratios."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import msgspec

from edge.analyse.statistics import mean_interval
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.models.execution import executions
from edge.runtimes import RUNTIMES
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import probe

HERE = Path(__file__).parent
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
CORES = len(os.sched_getaffinity(0))
EDGE = [sys.executable, "-P", "-m", "edge"]


def models_of(*targets):
    files = resolve(list(map(str, targets)), Options()).files
    return [probe(inspect_model(file, Options())) for file in files]


def on_every_runtime(models):
    """Each model, and then those that OpenVINO can take from ONNX, where it is installed."""
    others = ["openvino"] if RUNTIMES["openvino"].is_installed() else []
    onnx = [model for model in models if model.runtime == "onnxruntime" and others]
    return models + [each for model in onnx for each in executions(model, others, fp16=False)]


def take_turns(sides, rounds=ROUNDS):
    """Call each side once a round, in rotating order. Returns each side's results."""
    results = {name: [] for name in sides}
    names = list(sides)
    for index in range(rounds):
        shift = index % len(names)
        for name in names[shift:] + names[:shift]:
            results[name].append(sides[name]())
    return results


def ratio(tops, bottoms, digits=2):
    """The geometric mean of the rounds' ratios, with its 95% interval."""
    logs = mean_interval([math.log(a / b) for a, b in zip(tops, bottoms, strict=True)])
    value, low, high = (f"{math.exp(x):.{digits}f}" for x in (logs.value, logs.low, logs.high))
    return f"{value}x ({low} to {high})"


def column(results, key):
    return [result[key] for result in results]


def edge_rows(*arguments):
    """One round of `edge run`, as a user calls it."""
    command = [*EDGE, "run", *map(str, arguments), "--json", "--source", "pattern"]
    done = subprocess.run([*command, "--power", "estimate"], capture_output=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    return json.loads(done.stdout)["results"]


def peer(name, model, threads, python=sys.executable, **options):
    """Run one of peers.py's scripts in a process of its own."""
    job = msgspec.to_builtins(model) | {"threads": threads, "seconds": 1.0} | options
    done = subprocess.run(
        [python, HERE / "peers.py", name], input=json.dumps(job), capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
