"""Are the 95% intervals honest, and how soon do they reach ±2%? A seeded simulation.

Each round is a new process with its own offset, on a board that drifts, so neighbouring rounds
are correlated. The product's own stopping rule and intervals are applied to the rounds.
"""

import math
import random
from dataclasses import dataclass
from statistics import fmean

from edge.analyse.statistics import pooled_ratio, ratio_between
from edge.analyse.stopping import ADAPTIVE_WIDENING, is_tight

OFFSETS = (0.003, 0.01, 0.015, 0.02, 0.03, 0.05)  # standard deviation between processes
DRIFTS = (0.0, 0.001, 0.005)  # slowdown per round
CAPS = (7, 30)  # the default's rounds, and a generous --max-seconds


@dataclass(frozen=True)
class Outcome:
    coverage: float
    false_differences: float
    rounds: float


def one_run(rng, offset, drift, cap, slowdowns=(1.0, 1.0)):
    """Interleaved variants' costs per round, and the board's true mean cost over the run."""
    series = [[] for _ in slowdowns]
    levels = []
    for index in range(cap):
        order = list(zip(series, slowdowns, strict=True))
        for position, (values, slowdown) in enumerate(order[:: -1 if index % 2 else 1]):
            levels.append(1 + drift * (index + position / len(order)))
            values.append(levels[-1] * slowdown * math.exp(rng.gauss(-(offset**2) / 2, offset)))
        if all(map(is_tight, series)):
            break
    return series, fmean(levels)


def differs(a, b):
    ratio = ratio_between(a, b, ADAPTIVE_WIDENING)
    return not ratio.low <= 1 <= ratio.high


def simulate(offset, drift, cap, runs=2000, seed=1):
    rng = random.Random(seed)
    covered, false_differences, rounds = [], [], []
    for _ in range(runs):
        # A lone variant is the worst case: nothing else keeps a lucky run going.
        (values,), truth = one_run(rng, offset, drift, cap, (1.0,))
        interval = pooled_ratio(values, [1.0] * len(values), ADAPTIVE_WIDENING)
        covered.append(interval.low <= truth <= interval.high)
        rounds.append(len(values))
        false_differences.append(differs(*one_run(rng, offset, drift, cap)[0]))
    return Outcome(fmean(covered), fmean(false_differences), fmean(rounds))


def main():
    print("offset  drift  cap  coverage  A/A differs  rounds")
    for offset in OFFSETS:
        for drift in DRIFTS:
            for cap in CAPS:
                outcome = simulate(offset, drift, cap)
                print(
                    f"{offset:6.1%} {drift:6.1%} {cap:4} {outcome.coverage:9.1%}"
                    f" {outcome.false_differences:12.1%} {outcome.rounds:7.1f}"
                )


if __name__ == "__main__":
    main()
