"""95% intervals across rounds."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from scipy.special import stdtrit

from edge.records.results import Interval


def t_quantile(df: float, confidence: float = 0.95) -> float:
    """Half-width of a two-sided interval, in standard errors."""
    return float(stdtrit(df, (1 + confidence) / 2))


def mean_interval(values: Sequence[float]) -> Interval:
    return pooled_ratio(values, [1.0] * len(values))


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


def ratio_between(
    a_values: Sequence[float], b_values: Sequence[float], widening: float = 1.0
) -> Interval:
    """How many times larger A is than B: Welch's interval on the logarithms."""
    samples = [[math.log(value) for value in values] for values in (a_values, b_values)]
    difference = fmean(samples[0]) - fmean(samples[1])
    if min(map(len, samples)) < 2:
        return Interval(math.exp(difference))
    shares = [variance(sample) / len(sample) for sample in samples]
    half_width = 0.0
    if total := sum(shares):
        df = 1 / sum(
            (share / total) ** 2 / (len(sample) - 1)
            for share, sample in zip(shares, samples, strict=True)
        )
        half_width = widening * t_quantile(df) * math.sqrt(total)
    return Interval(*(math.exp(difference + offset) for offset in (0, -half_width, half_width)))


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
