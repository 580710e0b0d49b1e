"""95% intervals across rounds, and when they are tight enough."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from msgspec.structs import astuple
from scipy.special import stdtrit

from edge.records.raw import Plan
from edge.records.results import Interval

MIN_ROUNDS = 4
TARGET_MARGIN = 0.02
# Stopping at the first tight interval favours rounds that agree by luck, which would leave a 95%
# interval right about 91% of the time. benchmarks/intervals.py checks this correction.
ADAPTIVE_WIDENING = 1.15


def t_quantile(df: float, confidence: float = 0.95) -> float:
    """Half-width of a two-sided interval, in standard errors."""
    return float(stdtrit(df, (1 + confidence) / 2))


def mean_interval(values: Sequence[float], widening: float = 1.0) -> Interval:
    return pooled_ratio(values, [1.0] * len(values), widening)


def pooled_ratio(
    numerators: Sequence[float], denominators: Sequence[float], widening: float = 1.0
) -> Interval:
    """Sum over sum, such as joules over images, with the ratio estimator's interval."""
    rounds = len(numerators)
    value = math.fsum(numerators) / math.fsum(denominators)
    if rounds < 2:
        return Interval(value)
    residuals = [top - value * bottom for top, bottom in zip(numerators, denominators, strict=True)]
    standard_error = math.sqrt(variance(residuals) / rounds) / fmean(denominators)
    half_width = widening * t_quantile(rounds - 1) * standard_error
    return Interval(value, value - half_width, value + half_width)


def paired_ratio(
    tops: Sequence[float], bottoms: Sequence[float], widening: float = 1.0
) -> Interval:
    """The geometric mean of the rounds' ratios. What moved both sides of a round cancels."""
    logs = [math.log(top / bottom) for top, bottom in zip(tops, bottoms, strict=True)]
    return ratio_of_logs(logs, widening)


def ratio_of_logs(logs: Sequence[float], widening: float = 1.0) -> Interval:
    mean = mean_interval(logs, widening)
    return Interval(*(math.exp(min(end, 50)) for end in astuple(mean) if end is not None))


def widening(plan: Plan) -> float:
    return ADAPTIVE_WIDENING if plan.rounds is None else 1.0


def is_tight(values: Sequence[float]) -> bool:
    """Whether an adaptive run has measured this figure enough."""
    if len(values) < MIN_ROUNDS:
        return False
    interval = mean_interval(values, ADAPTIVE_WIDENING)
    return interval.high is not None and interval.high <= interval.value * (1 + TARGET_MARGIN)


def weighted_quantiles(
    groups: Sequence[tuple[Sequence[float], float]], fractions: Sequence[float]
) -> list[float]:
    """Quantiles of pooled groups, each given as its order statistics and its true size."""
    points = sorted((value, size / len(values)) for values, size in groups for value in values)
    total = math.fsum(size for _, size in groups)
    quantiles: list[float] = []
    seen = 0.0
    for value, weight in points:
        seen += weight
        while len(quantiles) < len(fractions) and seen >= total * (
            fractions[len(quantiles)] - 1e-9
        ):
            quantiles.append(value)
    return quantiles
