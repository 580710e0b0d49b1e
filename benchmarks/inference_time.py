"""The inference time that `edge run` reports, beside a bare loop and two other harnesses.

Usage: python benchmarks/inference_time.py [MODEL...]

Processes differ from one another by more than the 1% in question. So the first ratio runs the
product's loop and a bare loop in turns on one loaded model; the others are between processes.
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from harness import column, edge_rows, models_of, on_every_runtime, peer, ratio, take_turns
from networks import conv_net
from peers import median_ms

from edge.bench.prepare import POOL_FRAMES
from edge.frames.source import take_frames
from edge.records.raw import Variant
from edge.workloads.model import Peak
from edge.workloads.workload import Timings

THREADS = 1
SLICES = 100


def in_one_process(model, size=(640, 480)):
    frames = take_frames("pattern", size, POOL_FRAMES)
    pace = Peak(model, Variant(model=0, threads=THREADS), frames)
    pace.prepare(ExitStack(), lambda: None)
    classifier = pace._pipeline
    slice_s = max(0.05, 3 * median_ms(classifier.infer, 0.3) / 1000)

    def reported_ms():
        timings = Timings(time.monotonic())
        pace.run(time.monotonic() + slice_s, timings.stamps_s)
        timings.fold()
        return timings.stages_ms().inference

    sides = {"ours": reported_ms, "bare": partial(median_ms, classifier.infer, slice_s)}
    return take_turns(sides, SLICES)


def litert_benchmark(model):
    with tempfile.NamedTemporaryFile() as result:
        program = Path(sys.executable).with_name("litert-benchmark")
        flags = ["--num_threads", str(THREADS), "--num_runs", "300", "--result_json", result.name]
        subprocess.run([program, "--model", model.file, *flags], capture_output=True, check=True)
        return {"ms": json.load(result)["latency"]["median_ms"]}


def between_processes(model):
    def ours():
        flags = ("--runtime", model.runtime, "--threads", THREADS)
        (row,) = edge_rows(model.file, *flags, "--rounds", 1, "--seconds", 0.5)
        return {"ms": row["stages_ms"]["inference"]}

    sides = {"ours": ours, "bare loop": partial(peer, "bare", model, THREADS, seconds=0.5)}
    if importlib.util.find_spec("mlperf_loadgen"):
        sides["LoadGen"] = partial(peer, "loadgen", model, THREADS, seconds=0.5)
    if model.runtime == "litert":
        sides["litert-benchmark"] = partial(litert_benchmark, model)
    return {name: column(results, "ms") for name, results in take_turns(sides).items()}


def main(*targets):
    with tempfile.TemporaryDirectory() as folder:
        light = conv_net(Path(folder) / "light.onnx", side=32, width=16, depth=3)
        heavy = conv_net(Path(folder) / "heavy.onnx", side=224, width=64, depth=4)
        for model in on_every_runtime(models_of(*targets or (light, "starter", heavy))):
            paired = in_one_process(model)
            name = f"{Path(model.file).name} on {model.runtime}"
            print(f"{name}, {median(paired['ours']):.3f} ms. Ours over:")
            print(f"  {'bare loop, same process':26}{ratio(paired['ours'], paired['bare'], 3)}")
            small = in_one_process(model, (model.input.width, model.input.height))
            print(f"  {'the same, with no resize':26}{ratio(small['ours'], small['bare'], 3)}")
            times_ms = between_processes(model)
            ours_ms = times_ms.pop("ours")
            for name, theirs_ms in times_ms.items():
                print(f"  {name:26}{ratio(ours_ms, theirs_ms, 3)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
