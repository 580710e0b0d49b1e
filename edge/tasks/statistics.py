"""The statistics that every task's figures and verdicts use."""

import math
from statistics import NormalDist
from typing import Literal

import numpy as np

Z_ONE_SIDED = NormalDist().inv_cdf(0.95)
Z_TWO_SIDED = NormalDist().inv_cdf(0.975)
FEWEST_TO_TELL = 8  # images or objects; fewer support no verdict

_STRAY_FILES = 2  # so many may be lost from a set of any size

Verdict = Literal["pass", "fail", "undecided"]


def wilson_interval(successes: int, total: int, z: float = Z_TWO_SIDED) -> tuple[float, float]:
    centre = (successes + z * z / 2) / (total + z * z)
    half = z * math.sqrt(successes * (total - successes) / total + z * z / 4) / (total + z * z)
    return (centre - half if successes else 0.0), (centre + half if successes < total else 1.0)


def chance_of_at_least(successes: int, total: int, probability: float) -> float:
    """The binomial distribution's upper tail, in logarithms so that a large set cannot overflow."""
    if not 0 < probability < 1:
        return float(successes <= total * probability)
    counts = np.arange(successes, total + 1)
    log_factorials = np.r_[0, np.log(np.arange(1, total + 1)).cumsum()]
    ways = log_factorials[total] - log_factorials[counts] - log_factorials[total - counts]
    logs = ways + counts * math.log(probability) + (total - counts) * math.log1p(-probability)
    return float(np.exp(logs).sum())


def is_misleading_loss(lost: int, total: int, most_share: float = 0.2) -> bool:
    """Damaged images are seldom a fair sample, so past that share the rest would mislead."""
    return lost == total or lost > max(_STRAY_FILES, most_share * total)
