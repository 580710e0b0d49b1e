"""The statistics against scipy and numpy, and their promises in seeded simulation."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from edge.analyse.statistics import mean_interval, ratio_between, weighted_quantiles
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
def test_a_ratios_interval_is_welchs_on_logarithms(a, b):
    assume(len(set(a)) > 1 and len(set(b)) > 1)
    ratio = ratio_between(a, b)

    expected = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    assert (math.log(ratio.low), math.log(ratio.high)) == pytest.approx(tuple(expected))


@given(st.lists(rounds, min_size=1, max_size=5))
def test_pooled_percentiles_are_those_of_all_the_frames(windows):
    fractions = (0.5, 0.9, 0.99)

    pooled = weighted_quantiles([(values, len(values)) for values in windows], fractions)

    assert pooled == list(np.quantile(np.concatenate(windows), fractions, method="inverted_cdf"))


def test_a_long_window_keeps_its_percentiles_in_bounded_memory():
    latencies_s = np.random.default_rng(0).lognormal(-7, 0.3, 200_000)
    timings = Timings()
    for part in np.array_split(latencies_s, 37):
        timings.stamps_s.extend(np.outer(part, [0, 0, 0.25, 0.95, 1]).ravel())
        timings.fold()

    kept = timings.latency_quantiles_ms()
    assert (timings.images, len(kept)) == (200_000, 250)
    assert timings.latency_mean_ms() == pytest.approx(1000 * latencies_s.mean())
    assert weighted_quantiles([(kept, timings.images)], (0.5, 0.99)) == pytest.approx(
        1000 * np.quantile(latencies_s, (0.5, 0.99)), rel=0.03
    )


@pytest.mark.parametrize("offset", [0.01, 0.03])
def test_intervals_cover_the_truth_despite_adaptive_stopping(offset):
    outcome = SIMULATION["simulate"](offset, drift=0.001, cap=30, runs=1000)

    assert outcome.coverage >= 0.93
    assert outcome.false_differences <= 0.05


def test_a_planted_slowdown_is_caught():
    rng = SIMULATION["random"].Random(3)

    runs = [SIMULATION["one_run"](rng, 0.02, 0.002, 7, (1.0, 1.1))[0] for _ in range(200)]

    assert sum(SIMULATION["differs"](*run) for run in runs) >= 180
