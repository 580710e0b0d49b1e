"""When an adaptive run has measured enough."""

from collections.abc import Sequence

from edge.analyse.statistics import pooled_ratio
from edge.records.raw import Plan

MIN_ROUNDS = 4
TARGET_MARGIN = 0.02

# Stopping at the first tight interval favours rounds that agree by luck, which would leave a 95%
# interval right about 91% of the time. benchmarks/intervals.py checks this correction.
ADAPTIVE_WIDENING = 1.15


def widening(plan: Plan) -> float:
    return ADAPTIVE_WIDENING if plan.rounds is None else 1.0


def is_tight(values: Sequence[float]) -> bool:
    if len(values) < MIN_ROUNDS:
        return False
    interval = pooled_ratio(values, [1.0] * len(values), ADAPTIVE_WIDENING)
    return interval.high is not None and interval.high <= interval.value * (1 + TARGET_MARGIN)
