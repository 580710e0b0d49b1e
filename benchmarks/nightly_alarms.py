"""How often the nightly check raises a false alarm, and how often it catches a 10% regression.

python benchmarks/nightly_alarms.py                 a seeded simulation
python benchmarks/nightly_alarms.py --real 30       30 real runs of the nightly suite
"""

import argparse
import math
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean, stdev

from msgspec.structs import replace

from edge.analyse.nightly import judge_night
from edge.analyse.noise import NIGHTS_OF_NOISE
from edge.analyse.statistics import mean_interval
from edge.analyse.verdicts import EXIT_CODES, Judge
from edge.errors import ExitCode
from edge.records.board import Machine
from edge.records.results import Check, Interval, Power, Row, Summary
from edge.store.store import open_store

PLANTED = 1.10
ROUNDS = 5
MACHINE = Machine(
    board="", hostname="", os="", kernel="", firmware=None, governor=None, cores=4, memory_mb=0,
    packages={},
)  # fmt: skip
POWER = Power(
    source="ina219", basis="measured", covers="", idle_w=3, model_error=None, ranks_only=False
)


@dataclass
class Tally:
    """Exit codes of the nights as they were, and with a regression planted in one row."""

    plain: Counter = field(default_factory=Counter)
    planted: Counter = field(default_factory=Counter)

    @property
    def false_alarms(self):
        return self.plain[ExitCode.REGRESSION] / max(1, self.plain.total())

    @property
    def caught(self):
        return self.planted[ExitCode.REGRESSION] / max(1, self.planted.total())


def simulate(
    noise=0.01, variants=4, shared=0.5, visible=0.5, series=100, nights=30, early_nights=3, seed=0
):
    """Tallies for a series' early nights, when the noise is assumed, and for the nights after.

    `noise` is the deviation of energy and throughput from night to night (memory's is 1%), and
    `shared` the part of its variance that a night's rows have in common. A run's own standard
    error is the `visible` share of that deviation.
    """
    rng = random.Random(seed)
    early, later = Tally(), Tally()
    for _ in range(series):
        runs = (
            _simulated_run(rng, night, noise, variants, shared, visible) for night in range(nights)
        )
        replay(runs, rng, lambda number: early if number <= early_nights else later)
    return early, later


def replay(runs, rng, tally_of_night):
    judge = Judge(load=None)  # the images' answers never differ, so they are never loaded
    baseline, recent = [], []
    for number, run in enumerate(runs, 1):
        night = judge_night(judge, baseline, recent, run)
        exit_code = EXIT_CODES[night.comparison.verdict]
        if baseline:
            tally = tally_of_night(number)
            tally.plain[exit_code] += 1
            worse = judge_night(judge, baseline, recent, _planted(run, rng))
            tally.planted[EXIT_CODES[worse.comparison.verdict]] += 1
        baseline = night.baseline
        judged = replace(run, check=Check(exit_code=exit_code, headline=""))
        recent = [*recent, judged][-NIGHTS_OF_NOISE:]


def real_runs(count, targets):
    """Summaries of real runs, taken back to back into a store of their own."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["EDGE_HOME"] = home
        for number in range(count):
            print(f"run {number + 1} of {count}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "edge", "run", *targets, "--quiet"], check=False)
        with open_store(write=False) as store:
            return store.summaries()[::-1]


def _simulated_run(rng, night, noise, variants, shared, visible):
    between = noise * math.sqrt(1 - visible**2)
    tonight = rng.gauss(0, between * math.sqrt(shared))

    def figure(level, sign):
        offset = sign * tonight + rng.gauss(0, between * math.sqrt(1 - shared))
        spread = visible * noise * math.sqrt(ROUNDS)
        return mean_interval([level * math.exp(rng.gauss(offset, spread)) for _ in range(ROUNDS)])

    rows = [
        Row(
            model=f"net{index}", family="", file="", sha256="", runtime="litert", precision="int8",
            threads=4, fps=None, spinning=False, status="ok", problems=[], basis="measured",
            size_mb=1, rounds=ROUNDS, images=500, energy_j_per_image=figure(0.05, 1),
            throughput_ips=figure(100, -1), peak_rss_mb=60 * math.exp(rng.gauss(0, 0.01)),
        )
        for index in range(variants)
    ]  # fmt: skip
    return Summary(
        id=str(night), name="nightly", started="", status="complete", origin="user",
        machine=MACHINE, power=POWER, results=rows,
    )  # fmt: skip


def _planted(run, rng):
    """The hardest case: one figure of one row is 10% worse, and nothing else moves."""
    rows = list(run.results)
    index = rng.randrange(len(rows))
    if joules := rows[index].energy_j_per_image:
        ends = (end and end * PLANTED for end in (joules.low, joules.high))
        worse = Interval(joules.value * PLANTED, *ends)
        rows[index] = replace(rows[index], energy_j_per_image=worse)
    return replace(run, results=rows)


def _print_simulation():
    print("                         false alarms, %     10% caught, %")
    print("variants noise visible   nights 2-3  later   nights 2-3  later")
    cases = [(variants, 0.01, 0.5) for variants in (1, 4, 16)]
    cases += [(4, noise, 0.5) for noise in (0.02, 0.05, 0.1)] + [(4, 0.05, 0.05)]
    for variants, noise, visible in cases:
        early, later = simulate(noise, variants, visible=visible, series=300)
        print(
            f"{variants:8} {noise:5.0%} {visible:7.0%}"
            f" {100 * early.false_alarms:12.2f} {100 * later.false_alarms:6.2f}"
            f" {100 * early.caught:12.1f} {100 * later.caught:6.1f}"
        )


def _print_real(runs):
    tally = Tally()
    replay(runs, random.Random(0), lambda _: tally)
    clean = [run for run in runs if all(row.status == "ok" for row in run.results)]
    columns = zip(*(run.results for run in clean), strict=True)
    logs = [[math.log(row.energy_j_per_image.value) for row in rows] for rows in columns]
    if len(clean) > 1:
        print(f"J/img moves {fmean(map(stdev, logs)):.1%} from run to run")
    for label, codes in (("as they were", tally.plain), ("with 10% planted", tally.planted)):
        print(f"{label}: " + ", ".join(f"{code.name} {count}" for code, count in codes.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--real", type=int, metavar="RUNS", help="measure, and do not simulate")
    parser.add_argument("targets", nargs="*", default=["nightly"])
    arguments = parser.parse_args()
    if arguments.real:
        _print_real(real_runs(arguments.real, arguments.targets))
    else:
        _print_simulation()


if __name__ == "__main__":
    main()
