"""Every benchmark in turn, on this machine. `make bench` calls this.

Usage: python benchmarks/all.py [--data CLASS_FOLDERS] [NAME...]

A variable such as BENCH_TUNE_SAVING holds that script's arguments, in place of the photos.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import HERE

from edge.bench.lock import bench_lock
from edge.board.identity import describe_machine

NAMES = (
    "inference_time",
    "frame_to_label",
    "frame_to_boxes",
    "map_scaling",
    "shipping",
    "start_cost",
    "tune_saving",
    "accuracy_pass",
    "resize_accuracy",
    "sampler_cost",
    "service_cost",
    "same_against_same",
    "measuring_share",
    "regressions",
    "command_time",
    "intervals",
    "estimate_fit",
    "energy_error",
    "commands",
    "history_speed",
    "report_speed",
    "training_speed",
)
NEED_PHOTOS = ("shipping", "tune_saving", "accuracy_pass", "resize_accuracy", "training_speed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="photos of the starter model's classes")
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=", ".join(NAMES))
    arguments = parser.parse_args()
    machine = describe_machine()
    print(f"{machine.board}, {machine.cores} cores, {machine.os}\n{machine.packages}")
    failed = []
    # The real lock keeps the daemon away, while the benchmarks' runs go to a store of their own.
    with bench_lock(600), tempfile.TemporaryDirectory() as home:
        for name in arguments.names:
            print(f"\n== {name}", flush=True)
            inputs = shlex.split(os.environ.get(f"BENCH_{name.upper()}", ""))
            if name in NEED_PHOTOS and not inputs:
                if not arguments.data:
                    print("Left out: it needs photos. Give `make bench DATA=CLASS_FOLDERS`.")
                    continue
                inputs = [arguments.data]
            command, started_s = [sys.executable, HERE / f"{name}.py", *inputs], time.time()
            if subprocess.run(command, env=os.environ | {"EDGE_HOME": home}).returncode:
                failed.append(name)
            print(f"({time.time() - started_s:.0f} s)", flush=True)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
