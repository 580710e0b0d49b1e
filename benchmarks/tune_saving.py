"""What `edge tune --output` saves over each file as given, and how long it takes.

Usage: python benchmarks/tune_saving.py PHOTOS [MODEL PHOTOS]...

The first photos are of the starter's classes, and go with its FP32 .tflite alone.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import EDGE

from edge.config.targets import starter_dir


def share_left(model, photos, output):
    """The winner's J/img over the given file's."""
    started_s = time.monotonic()
    command = [*EDGE, "tune", model, "--data", photos, "--output", output, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    took_s = time.monotonic() - started_s
    if done.returncode:
        raise SystemExit(done.stderr + done.stdout)
    tuning = json.loads(done.stdout)
    winner, parity = tuning["winner"], tuning["result"]["parity"]
    saved = tuning["savings"][0]["energy"] if tuning["savings"] else {"value": 0}
    left = {key: f"{1 - value:.2f}" for key, value in saved.items()}
    judged = parity and {key: parity[key] for key in ("verdict", "kept", "agreement", "images")}
    print(
        f"{Path(model).name}: {winner['arithmetic']} on {winner['runtime']}, "
        f"{winner['threads']} threads, {left['value']}x the {tuning['power']['basis']} energy "
        f"({left.get('high')} to {left.get('low')}), {judged}, {took_s:.0f} s",
        flush=True,
    )
    for trial in {each["file"]: each for each in tuning["searched"] if each["reasons"]}.values():
        print(f"  ruled out {Path(trial['file']).name}: {trial['reasons'][0]}")
    return 1 - saved["value"]


def main(photos, *others):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("model.yaml", "starter_fp32.tflite"):
            starter = shutil.copy(starter_dir() / name, scratch)
        cases = [(starter, photos), *zip(others[::2], others[1::2], strict=True)]
        shares = [share_left(*case, Path(scratch, str(at))) for at, case in enumerate(cases)]
    print(f"Geometric mean: {statistics.geometric_mean(shares):.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
