"""The integral, the estimate, and the rules that spoil a window."""

import random
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.integrate import trapezoid
from support.runs import Spec, build_run

from edge.analyse import spoilage
from edge.analyse.document import analyse
from edge.analyse.series import load_of, wattmeter_of
from edge.config.boards import board_profile
from edge.meter.estimate import Estimated
from edge.meter.sampler import sample_period_s
from edge.meter.span import integrate
from edge.records.board import Health, PowerFault, PowerSample, Trace
from edge.records.doubts import Kind

times = st.integers(-1000, 11_000).map(lambda ms: ms / 1000)
traces = st.dictionaries(times, st.floats(0.1, 30), min_size=1).map(
    lambda watts: [PowerSample(*item) for item in sorted(watts.items())]
)


@pytest.fixture(autouse=True)
def shipped_profiles_only(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(tmp_path))


def window_energy_j(window, plan):
    return wattmeter_of(plan).energy_j(window, load_of(window, plan))


def spoilers(window, plan):
    return spoilage.spoilers(window, plan, wattmeter_of(plan), None)


def causes_of(window, plan):
    return [doubt.kind for doubt in spoilers(window, plan)]


def window_from_0_to_10(source="ina219", spec=None, other_cpu_s=0.0, trace=None, **work):
    raw = build_run(spec or Spec(), source=source, rounds=1)
    window = raw.windows[1]
    steady = [PowerSample(tenth / 10, 5.0 + tenth % 2 / 1000) for tenth in range(-2, 103)]
    window = replace(
        window,
        start_s=0.0,
        end_s=10.0,
        other_cpu_s=other_cpu_s,
        work=replace(window.work, **work),
        trace=Trace(**{"power": steady} | (trace or {})),
    )
    return window, replace(raw.plan, profile=board_profile(None, "pi5"))


@given(traces, st.lists(times, min_size=2, max_size=2).map(sorted))
def test_the_integral_agrees_with_scipy(samples, ends):
    sampled = [sample.time_s for sample in samples]
    grid = np.unique(np.clip([*ends, *sampled], *ends))
    expected = trapezoid(np.interp(grid, sampled, [sample.power_w for sample in samples]), grid)
    assert integrate(samples, *ends) == pytest.approx(expected, abs=1e-9)


@given(traces, st.lists(times, min_size=3, max_size=6).map(sorted))
def test_adjoining_windows_add_up(samples, marks):
    parts = sum(integrate(samples, *part) for part in pairwise(marks))
    assert parts == pytest.approx(integrate(samples, marks[0], marks[-1]), abs=1e-9)


def test_equal_timestamps_make_a_step():
    samples = [PowerSample(*pair) for pair in [(0, 2), (1, 2), (1, 6), (2, 6)]]
    assert [integrate(samples, *ends) for ends in [(0, 2), (0, 1), (1, 2)]] == [8, 2, 6]


def test_windows_at_any_phase_give_their_joules_and_short_ones_give_none():
    rng = random.Random(0)
    power = [PowerSample(tenth / 10, rng.gauss(5, 0.02)) for tenth in range(150)]
    window, plan = window_from_0_to_10(trace={"power": power})
    for _ in range(1000):
        start_s, length_s = rng.uniform(0, 10), rng.uniform(0.5, 4)
        part = replace(window, start_s=start_s, end_s=start_s + length_s)
        assert window_energy_j(part, plan) == pytest.approx(5 * length_s, rel=0.01)
    short = replace(window, start_s=1.01, end_s=1.15)
    assert window_energy_j(short, plan) is None
    assert "raise --seconds" in spoilers(short, plan)[0].text


@pytest.mark.parametrize(
    ("gap_s", "trusted"), [((4, 4.3), True), ((4, 6), False), ((-1, 2), False), ((8, 11), False)]
)
def test_only_a_brief_gap_is_bridged(gap_s, trusted):
    window, plan = window_from_0_to_10()
    kept = [sample for sample in window.trace.power if not gap_s[0] < sample.time_s < gap_s[1]]
    window = replace(window, trace=Trace(kept))
    assert window_energy_j(window, plan) == (pytest.approx(50, rel=0.001) if trusted else None)
    assert bool(spoilers(window, plan)) != trusted


def test_one_clipped_reading_costs_the_joules_unless_it_came_before_the_window():
    for time_s, causes in [(5.05, [Kind.SENSOR_FAULT]), (-0.15, [])]:
        faults = [PowerFault(time_s, "clipped", clipped=True)]
        window, plan = window_from_0_to_10(trace={"faults": faults})
        assert causes_of(window, plan) == causes
        assert (window_energy_j(window, plan) is None) == bool(causes)


def test_energy_above_idle_stays_negative_when_idle_read_higher():
    light = Spec(power_w=3.0, fps=2)
    net = analyse(build_run(light, idle_w=3.1, noise=0.01)).results[0].net_energy_j_per_image
    assert net.low < net.value < 0


@pytest.mark.parametrize(("mhz", "volts"), [(1500, 0.723), (1750, 0.799), (2400, 0.929)])
@pytest.mark.parametrize("utilisation", [0, 0.25, 1])
def test_the_pi_5_estimate_follows_its_formula(utilisation, mhz, volts):
    expected_w = 3.08 + 5.08 * utilisation**0.35 * (volts / 0.929) ** 2 * mhz / 2400
    estimate = Estimated(board_profile("Raspberry Pi 5 Model B Rev 1.1"), cores=4)
    assert estimate.power_w(None, utilisation, mhz) == pytest.approx(expected_w, abs=0.001)


@pytest.mark.parametrize(
    ("cpu_s", "busy_s", "frames", "expected_j"),
    [
        (4, 1, "pattern", 30.8 + 5.08),  # four cores, a tenth of the time
        (8, 2, "pattern", 30.8 + 2 * 5.08),
        (1, 1, "pattern", 30.8 + 5.08 * 0.25**0.35),
        (1, 3, "pattern", 30.8 + 5.08 * 0.25**0.35),  # time spent waiting for a CPU costs nothing
        (40, 1, "pattern", 30.8 + 10 * 5.08),  # threads that spin between frames
        (4, 1, "camera", 40.8 + 5.08),
    ],
)
def test_a_stream_is_estimated_from_its_duty(cpu_s, busy_s, frames, expected_j):
    window, plan = window_from_0_to_10("estimate", Spec(fps=5), cpu_s=cpu_s, busy_s=busy_s)
    plan = replace(plan, frames=frames)
    assert window_energy_j(window, plan) == pytest.approx(expected_j)
    at_top_clock = replace(window, trace=Trace(health=[Health(5, clock_mhz=2400)]))
    assert window_energy_j(at_top_clock, plan) == pytest.approx(expected_j + 0.76 * (10 - busy_s))


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ((0x50000, 0x50000, 0x50000), []),
        ((0x60006, 0x60006, 0x60006), [Kind.HEAT]),
        ((0, 0x80008, 0x80000), [Kind.HEAT]),
        ((0, 0, 0x40000), [Kind.HEAT]),
        ((0, 0x50005, 0x50000), [Kind.UNDERVOLTAGE]),
        ((0, 0x50000, 0x50000), [Kind.UNDERVOLTAGE]),
        ((None, 0x50000, None), []),
    ],
)
def test_throttle_flags(words, causes):
    health = [Health(time_s, 60, 2400, w) for time_s, w in zip((-1, 5, 11), words, strict=True)]
    window, plan = window_from_0_to_10(trace={"health": health})
    assert causes_of(window, plan) == causes
    in_soak = [cause for cause in causes if cause != Kind.HEAT]
    assert causes_of(window, replace(plan, soak=True)) == in_soak


def test_temperature_stands_in_for_flags_that_cannot_be_read():
    window, plan = window_from_0_to_10(trace={"health": [Health(5, temperature_c=83)]})
    assert causes_of(window, plan) == [Kind.HEAT]


@pytest.mark.parametrize(
    ("source", "cpu_wait_s", "other_cpu_s", "causes"),
    [
        ("ina219", 0.9, 2.4, []),
        ("ina219", 5.0, 0.5, []),  # more threads than cores
        ("ina219", 0.0, 2.6, [Kind.OTHERS_DRAW]),
        ("estimate", None, 9.0, []),
        ("estimate", 1.1, 1.1, [Kind.CROWDED]),
    ],
)
def test_other_load(source, cpu_wait_s, other_cpu_s, causes):
    window, plan = window_from_0_to_10(source, other_cpu_s=other_cpu_s, cpu_wait_s=cpu_wait_s)
    assert causes_of(window, plan) == causes


@given(st.sampled_from([0.02, 0.0343, 0.1]), st.floats(2, 120))
def test_samples_spread_over_the_phases_of_any_frame_rate(usual_s, fps):
    period_s = sample_period_s(usual_s, fps)
    phases = np.sort(np.arange(300) * period_s * fps % 1)
    assert 0.7 < period_s / usual_s < 1.4
    assert np.diff([*phases, phases[0] + 1]).max() < 0.025


def test_each_sensors_way_of_sampling_stays_within_the_documented_error():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/energy_error.py"))
    for row in benchmark["energy_errors"]():
        assert abs(row.bias) < 0.002, row
        assert row.p95 < (0.02 if row.source == "pmic" and "peak" in row.load else 0.011), row
