"""How much faster each bundle's INT8 file is than its FP32 one, on each runtime.

Usage: python benchmarks/int8_gain.py FOLDER_OF_BUNDLES [--seconds 1.5]

A bundle's files are loaded together and take turns on one thread, in rotating order. The figures
are the thread's CPU time for inference alone, and each ratio is of the rounds, paired. The last
column sets the faster INT8 file against the faster FP32 one, whichever their runtimes.
"""

import argparse
import math
import statistics
import time
from functools import partial
from pathlib import Path

from harness import models_of, ratio, take_turns

from edge.config.bundle import is_bundle
from edge.int8.quantize import FORMATS
from edge.runtimes import RUNTIMES
from edge.tasks.pipeline import warmed_up

TARGET = 1.5
FEWEST_ROUNDS, MOST_ROUNDS = 3, 30
SLICE_S = 0.02


def image_s(pipeline):
    """The median over a slice. Its first call finds another model's weights in the cache."""
    times = []
    while sum(times) < SLICE_S:
        start = time.thread_time()
        pipeline.infer()
        times.append(time.thread_time() - start)
    return statistics.median(times)


def rounds_of(bundle, seconds):
    """By runtime, and by whether it is the INT8 file."""
    sides = {
        (model.runtime, model.precision != "fp32"): partial(image_s, warmed_up(model, threads=1))
        for model in models_of(bundle)
        if model.runtime in FORMATS
    }
    round_s = sum(max(side(), SLICE_S) for side in sides.values())
    return take_turns(sides, min(max(round(seconds / round_s), FEWEST_ROUNDS), MOST_ROUNDS))


def cells(fp32, int8):
    times = [f"{1000 * statistics.median(each):.2f}" if each else "none" for each in (fp32, int8)]
    return [*times, ratio(fp32, int8) if fp32 and int8 else ""]


def fastest(rounds, is_int8):
    rivals = (times for (_, kind), times in rounds.items() if kind == is_int8)
    return min(rivals, key=statistics.median, default=None)


def print_row(*row):
    print(f"| {' | '.join(row)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=1.5, help="of timing for each bundle")
    arguments = parser.parse_args()
    if not (bundles := sorted(filter(is_bundle, arguments.folder.glob("*/")))):
        parser.error(f"{arguments.folder} holds no bundle. Make some with `edge model build`.")
    titles = [RUNTIMES[name].short_title for name in FORMATS]
    headings = [each for title in titles for each in (f"{title} FP32, ms", "INT8, ms", "Gain")]
    print_row("Bundle", *headings, "Best over best")
    print_row("---", *["--:"] * (len(headings) + 1))
    gains = {}
    for bundle in bundles:
        rounds = rounds_of(bundle, arguments.seconds)
        pairs = [(rounds.get((name, False)), rounds.get((name, True))) for name in FORMATS]
        fp32, int8 = fastest(rounds, False), fastest(rounds, True)
        print_row(
            f"`{bundle.name}`", *(c for pair in pairs for c in cells(*pair)), cells(fp32, int8)[-1]
        )
        if fp32 and int8:
            gains[bundle.name] = statistics.geometric_mean(fp32) / statistics.geometric_mean(int8)
    misses = [bundle.name for bundle in bundles if gains.get(bundle.name, 0) < TARGET]
    mean = statistics.geometric_mean(gains.values()) if gains else math.nan
    print(f"\nGeometric mean {mean:.2f}x. Under {TARGET}x: {', '.join(misses) or 'none'}.")


if __name__ == "__main__":
    main()
