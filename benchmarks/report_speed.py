"""How long `edge report` takes on a 60-variant run with accuracy, a sensor and 90 nights behind it.

Usage: python benchmarks/report_speed.py

The run is synthetic, at the size of a real one: 8 rounds, 30 power samples a second, 250 latency
quantiles a window and 3,000 images. Times are whole commands, start-up included.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import EDGE, ROUNDS
from msgspec.structs import replace

from edge.analyse.document import analyse, summarise
from edge.records.raw import RawRun
from edge.report.formats import FORMATS, HISTORY_RUNS
from edge.store.store import open_store

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import runs


def sixty_variants():
    runs.SAMPLE_PERIOD_S = 1 / 30
    specs = [
        runs.Spec(f"net-{n}", runtime, precision, ips=speed * 300 / n, accuracy=0.8 + n / 100)
        for n in range(1, 16)
        for runtime in ("litert", "onnxruntime")
        for precision, speed in (("fp32", 1), ("int8", 2))
    ]
    raw = runs.build_run(*specs, rounds=8, noise=0.02, images=3000)
    models = [replace(it, macs=10**8 * int(it.name[4:])) for it in raw.plan.models]
    raw.plan = replace(raw.plan, models=models, started="2027-01-01T03:00:00Z")
    for window in raw.windows:
        if work := window.work:
            quantiles_ms = [work.latency_mean_ms * (0.9 + step / 1250) for step in range(250)]
            work.latency_quantiles_ms[:] = quantiles_ms
    return raw


def fill_store():
    raw = sixty_variants()
    summary = summarise(analyse(raw))
    with open_store() as store:
        for _ in range(HISTORY_RUNS - 1):
            night = runs.build_run(rounds=0).plan
            earlier = replace(summary, id=night.id, started=night.started)
            store.insert(RawRun(plan=night, status="complete"), earlier)
        store.insert(raw, summary)


def seconds_for(format):
    start_s = time.perf_counter()
    subprocess.run([*EDGE, "report", "--format", format], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_s


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["EDGE_HOME"] = home
        fill_store()
        seconds_for("html")  # matplotlib lists the fonts once
        for format in FORMATS:
            times_s = [seconds_for(format) for _ in range(ROUNDS)]
            spread = f"{min(times_s):.2f} to {max(times_s):.2f}"
            print(f"{format:<6} median {statistics.median(times_s):.2f} s ({spread})")


if __name__ == "__main__":
    main()
