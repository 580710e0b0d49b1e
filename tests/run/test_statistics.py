"""The statistics against scipy and numpy, and their promises in seeded simulation."""

import math
import random
import runpy
from collections import Counter
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from edge.analyse.statistics import (
    ADAPTIVE_WIDENING,
    mean_interval,
    paired_ratio,
    weighted_quantiles,
)
from edge.bench.schedule import balanced_order
from edge.workloads.workload import Timings

SIMULATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "intervals.py")

rounds = st.lists(st.integers(1, 10_000).map(lambda n: n / 100), min_size=2, max_size=12)


@given(rounds)
def test_a_means_interval_is_students(values):
    assume(len(set(values)) > 1)
    interval = mean_interval(values)

    expected = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    assert (interval.low, interval.high) == pytest.approx(expected)


@given(rounds, rounds)
def test_a_ratios_interval_is_students_on_the_logarithms_of_each_rounds_ratio(a, b):
    a, b = a[: len(b)], b[: len(a)]
    assume(np.ptp(np.log(a) - np.log(b)) > 1e-6)
    ratio = paired_ratio(a, b)

    low, high = stats.ttest_rel(np.log(a), np.log(b)).confidence_interval()
    assume(high < 50)
    assert ratio.value == pytest.approx(stats.gmean(a) / stats.gmean(b))
    assert (math.log(ratio.low), math.log(ratio.high)) == pytest.approx((low, high), abs=1e-9)


@given(st.lists(rounds, min_size=1, max_size=5))
def test_pooled_percentiles_are_those_of_all_the_frames(windows):
    fractions = (0.5, 0.9, 0.99)

    pooled = weighted_quantiles([(values, len(values)) for values in windows], fractions)

    assert pooled == list(np.quantile(np.concatenate(windows), fractions, method="inverted_cdf"))


def test_a_long_window_keeps_its_percentiles_in_bounded_memory():
    latencies_s = np.random.default_rng(0).lognormal(-7, 0.3, 200_000)
    timings = Timings(0.0)
    for part in np.array_split(latencies_s, 37):
        timings.stamps_s.extend(np.outer(part, [0, 0, 0.25, 0.95, 1, 1]).ravel())
        timings.fold()

    kept = timings.latency_quantiles_ms()
    assert (timings.images, len(kept)) == (200_000, 250)
    assert timings.latency_mean_ms() == pytest.approx(1000 * latencies_s.mean())
    assert weighted_quantiles([(kept, timings.images)], (0.5, 0.99)) == pytest.approx(
        1000 * np.quantile(latencies_s, (0.5, 0.99)), rel=0.03
    )


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 16])
def test_the_order_gives_each_variant_the_same_mean_place_and_the_same_neighbours(count):
    items = list(range(count))
    orders = [balanced_order(items, index) for index in range(2 * count)]

    assert all(sorted(order) == items for order in orders)
    for first, second in zip(orders[::2], orders[1::2], strict=True):
        assert {first.index(item) + second.index(item) for item in items} == {count - 1}
    neighbours = Counter(pair for order in orders for pair in pairwise(order))
    assert neighbours == dict.fromkeys(permutations(items, 2), 2)


@pytest.mark.parametrize(("variants", "cap"), [(2, 8), (2, 30), (16, 8)])
@pytest.mark.parametrize(("offset", "drift"), [(0.01, 0.005), (0.02, 0.0), (0.02, 0.03)])
def test_intervals_cover_the_truth_despite_drift_and_stopping(variants, cap, offset, drift):
    outcome = SIMULATION["simulate"](variants, offset, drift, cap, runs=600)

    assert outcome.figure_coverage >= 0.93
    assert outcome.ratio_coverage >= 0.93


def test_a_planted_slowdown_is_caught_under_drift():
    rng = random.Random(3)

    runs = [SIMULATION["one_run"](rng, 0.02, 0.005, 8, (1.1, 1.0))[0] for _ in range(200)]

    assert sum(paired_ratio(*run, ADAPTIVE_WIDENING).low > 1 for run in runs) >= 180
