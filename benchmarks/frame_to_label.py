"""`edge run` beside the scripts that a user would otherwise run, on the same frames and threads.

Usage: python benchmarks/frame_to_label.py [MODEL...]

PyTorch is compared where `make test-workshop` has set up its environment.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from harness import (
    CORES,
    HERE,
    column,
    edge_rows,
    models_of,
    on_every_runtime,
    peer,
    ratio,
    take_turns,
)

from edge.bench.prepare import POOL_FRAMES
from edge.frames.source import take_frames

TORCH_PYTHON = HERE.parent / ".venv-workshop/bin/python"
SCRIPTS = {"pil": "PIL and numpy", "opencv-area": "OpenCV, area", "opencv": "OpenCV, bilinear"}


def ours(model, threads, *flags):
    scaling = model.normalization
    if scaling:  # a file taken out of its bundle would lose this
        mean, std = (",".join(map(str, values)) for values in (scaling.mean, scaling.std))
        flags += ("--mean", mean, "--std", std)
    flags += ("--runtime", model.runtime)
    row = edge_rows(model.file, "--threads", threads, "--rounds", 1, *flags)[-1]
    return {
        "ips": row["throughput_ips"]["value"],
        "cpu_ms": row["cpu_ms_per_image"]["value"],
        "rss_mb": row["peak_rss_mb"],
    }


def beside_scripts(model, frames, threads=1):
    sides = {
        name: partial(peer, name, model, threads, frames=frames, seconds=0.5) for name in SCRIPTS
    }
    results = take_turns({"ours": partial(ours, model, threads)} | sides)
    our_ips = column(results["ours"], "ips")
    print(f"{Path(model.file).name}, {threads} thread, {median(our_ips):.0f} img/s. Ours over:")
    for name, title in SCRIPTS.items():
        print(f"  {title:18}{ratio(our_ips, column(results[name], 'ips'))}", flush=True)


def beside_torch(model, frames):
    torch = partial(peer, "torch", model, CORES, TORCH_PYTHON, frames=frames)
    our, their = take_turns({"ours": partial(ours, model, CORES), "torch": torch}).values()
    print(f"{Path(model.file).name} beside eager FP32 PyTorch, {CORES} threads each:")
    for key, title in (("ips", "throughput"), ("rss_mb", "memory")):
        a, b = column(our, key), column(their, key)
        print(f"  {title:18}{ratio(a, b, 3)}: {median(a):.0f} against {median(b):.0f}")


def at_five_frames_a_second(model, frames):
    defaults = partial(peer, "opencv", model, None, frames=frames, fps=5, seconds=2)
    results = take_turns({"ours": partial(ours, model, CORES, "--fps", 5), "defaults": defaults})
    a, b = (column(side, "cpu_ms") for side in results.values())
    print(f"{Path(model.file).name} at 5 fps, CPU time per image over {model.runtime}'s defaults:")
    print(f"  {ratio(a, b)}: {median(a):.1f} ms against {median(b):.1f} ms")


def main(*targets):
    starter = {
        (model.runtime, model.precision): model for model in on_every_runtime(models_of("starter"))
    }
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, take_frames("pattern", (640, 480), POOL_FRAMES))
        for model in models_of(*targets) if targets else starter.values():
            beside_scripts(model, file.name)
        if targets:
            return
        for (runtime, precision), model in starter.items():
            if precision == "fp32" and runtime != "litert":  # whose default is one thread
                at_five_frames_a_second(model, file.name)
        if TORCH_PYTHON.exists():
            beside_torch(starter["litert", "int8"], file.name)
        else:
            print("PyTorch is not compared: `make test-workshop` sets it up.")


if __name__ == "__main__":
    main(*sys.argv[1:])
