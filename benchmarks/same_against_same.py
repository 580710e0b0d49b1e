"""Real A/A runs: how often two copies of one model are called different, and how long runs take.

Usage: python benchmarks/same_against_same.py [RUNS]
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec
from harness import EDGE

from edge.analyse.ranking import is_tie, rank
from edge.config.targets import starter_dir
from edge.records.results import Document

MLPERF_TINY_S = 5 * 10


def main(runs="6"):
    different, seconds, margins = 0, [], []
    with tempfile.TemporaryDirectory() as folder:
        for name in "ab":
            shutil.copy(starter_dir() / "starter_int8.tflite", Path(folder) / f"{name}.tflite")
        command = [*EDGE, "run", folder, "--threads", "1", "--source", "pattern", "--json"]
        for _ in range(int(runs)):
            start_s = time.monotonic()
            output = subprocess.run(command, capture_output=True, check=True).stdout
            seconds.append((time.monotonic() - start_s) / 2)
            document = msgspec.json.decode(output, type=Document)
            different += not is_tie(rank(document)[0].others[0].times)
            energies = (row.energy_j_per_image for row in document.results)
            margins += [energy.high / energy.value - 1 for energy in energies]
    tight = sum(margin <= 0.02 for margin in margins)
    print(f"Called different in {different} of {runs} runs.")
    print(f"{tight} of {len(margins)} rows reached ±2%; the median was ±{median(margins):.1%}.")
    print(
        f"Per variant, start-up included: median {median(seconds):.1f} s, at most "
        f"{max(seconds):.1f} s, against MLPerf Tiny's {MLPERF_TINY_S} s."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
