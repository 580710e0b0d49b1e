"""False alarms and catches in seeded simulation. benchmarks/nightly_alarms.py runs more nights."""

import math
import random
import runpy
from pathlib import Path

import pytest
from support.runs import Spec, build_run

from edge.analyse.document import analyse, summarise
from edge.analyse.verdicts import Judge, compare_two

simulate = runpy.run_path(Path(__file__).parents[2] / "benchmarks/nightly_alarms.py")["simulate"]


def test_one_percent_of_noise_rarely_alarms_and_a_tenth_worse_is_caught():
    for nights in simulate(noise=0.01, series=60, nights=8):
        assert nights.false_alarms <= 0.01
        assert nights.caught >= 0.95


@pytest.mark.parametrize("noise", [0.03, 0.15])
def test_more_noise_is_less_sensitive_and_no_more_alarmed(noise):
    for nights in simulate(noise=noise, series=50, nights=8):
        assert nights.false_alarms <= 0.01
        assert nights.caught < 0.95


def test_a_board_that_only_its_nights_show_to_be_noisy_settles_down():
    _, later = simulate(noise=0.05, visible=0.05, series=12, nights=36, early_nights=14)
    assert later.false_alarms <= 0.01


def test_identical_code_is_not_called_different():
    """Each worker has its own offset, and a run's windows share another."""
    rng = random.Random(0)

    def run(slowdown=1.0):
        ips = 100 / slowdown * math.exp(rng.gauss(0, 0.01))
        raw = build_run(Spec(ips=ips), rounds=6, window_s=0.5, noise=0.015, seed=rng.random())
        return summarise(analyse(raw))

    before = [run() for _ in range(100)]

    def verdicts(slowdown):
        return [compare_two(Judge(None), each, run(slowdown)).verdict for each in before]

    assert verdicts(1.0).count("unchanged") >= 95
    assert verdicts(1.1).count("regression") >= 90
