"""Are the 95% intervals honest, and how soon do they reach ±2%? A seeded simulation.

Each window is a new process with its own offset. The board drifts steadily and wanders at random,
and a window is slower after a heavy neighbour. The product's own order, stopping rule and intervals
are applied to it.
"""

import itertools
import math
import random
from dataclasses import dataclass
from statistics import fmean

from edge.analyse.statistics import ADAPTIVE_WIDENING, is_tight, paired_ratio, pooled_ratio
from edge.bench.schedule import balanced_order

VARIANTS = (2, 16)
OFFSETS = (0.003, 0.01, 0.02, 0.05)  # standard deviation between processes
DRIFTS = (0.0, 0.005, 0.03)  # slowdown per round; the wander's steps are a third of it
CAPS = (8, 30)  # the default's rounds, and a generous --max-seconds
CARRY_OVER = 0.003  # what a window loses after an odd-numbered variant, which runs hot


@dataclass(frozen=True)
class Outcome:
    figure_coverage: float
    ratio_coverage: float
    rounds: float


def one_run(rng, offset, drift, cap, costs):
    """Each variant's cost by round, and the board's mean level over the run."""
    series = [[] for _ in costs]
    levels, wander, previous = [], 0.0, 0
    for index in range(cap):
        for variant in balanced_order(range(len(costs)), index):
            wander += rng.gauss(0, drift / 3 / math.sqrt(len(costs)))
            level = 1 + drift * len(levels) / len(costs) + wander + CARRY_OVER * (previous % 2)
            levels.append(level)
            luck = math.exp(rng.gauss(-(offset**2) / 2, offset))
            series[variant].append(level * costs[variant] * luck)
            previous = variant
        if index % 2 and all(map(is_tight, series)):
            break
    return series, fmean(levels)


def simulate(variants, offset, drift, cap, runs=2000, seed=1):
    rng = random.Random(seed)
    costs = [1 + 0.1 * variant for variant in range(variants)]
    figures, ratios, rounds = [], [], []
    for _ in range(runs):
        series, level = one_run(rng, offset, drift, cap, costs)
        a, b = rng.sample(range(variants), 2)
        figure = pooled_ratio(series[a], [1.0] * len(series[a]), ADAPTIVE_WIDENING)
        ratio = paired_ratio(series[a], series[b], ADAPTIVE_WIDENING)
        figures.append(figure.low <= level * costs[a] <= figure.high)
        ratios.append(ratio.low <= costs[a] / costs[b] <= ratio.high)
        rounds.append(len(series[a]))
    return Outcome(fmean(figures), fmean(ratios), fmean(rounds))


def main():
    print("variants  offset  drift  cap  figures covered  ratios covered  rounds")
    for setting in itertools.product(VARIANTS, OFFSETS, DRIFTS, CAPS):
        outcome = simulate(*setting)
        print(
            "{:8} {:7.1%} {:6.1%} {:4}".format(*setting),
            f"{outcome.figure_coverage:16.1%} {outcome.ratio_coverage:15.1%} {outcome.rounds:7.1f}",
        )


if __name__ == "__main__":
    main()
