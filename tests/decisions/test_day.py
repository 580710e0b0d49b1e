"""A day's energy, against sums done by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.runs import Spec, build_run, import_runs

from edge.analyse.document import analyse
from edge.analyse.pick import pick
from edge.config import values
from edge.records.choice import Budget
from edge.report.day import rate

PEAK = Spec(ips=50, power_w=6)  # with 3 W of idle, a frame's work is 0.06 J


def day_of(fps, *specs, **run):
    return pick(analyse(build_run(*specs, idle_w=3, **run)), Budget(fps=fps)).day


@pytest.mark.parametrize(
    ("fps", "specs", "frames", "watts", "estimated"),
    [
        (10, [PEAK], "pattern", (3, 1, 0.6), {"energy", "camera"}),
        (10, [PEAK], "camera", (3, 1, 0.6), {"energy", "camera"}),
        (5, [PEAK, Spec(fps=5, power_w=3.5)], "/photos", (3, 1, 0.5), {"energy", "camera"}),
        (5, [PEAK, Spec(fps=5, power_w=4)], "camera", (3, 0.7, 0.3), set()),
        (1, [PEAK, Spec(fps=5, power_w=4)], "camera", (3, 0.7, 0.06), set()),
        (5, [Spec(fps=5, power_w=4.5)], "camera", (3, 1, 0.5), {"camera", "work"}),
        (5, [Spec(fps=5, power_w=2.9)], "pattern", (2.9, 1, 0), {"energy", "camera"}),
    ],
)
def test_the_parts_and_which_are_estimates(fps, specs, frames, watts, estimated):
    day = day_of(fps, *specs, frames=frames)
    parts = day.idle_wh, day.camera_wh, day.work_wh
    assert parts == pytest.approx([24 * each for each in watts], abs=0.03)
    bases = {part: getattr(day.basis, part) for part in ("energy", "idle", "camera", "work")}
    assert {part for part, basis in bases.items() if basis == "estimated"} == estimated


@given(
    st.sampled_from([1 / 86400, 0.1, 5, 20]),
    st.floats(2, 9),
    st.sampled_from(["camera", "pattern"]),
    st.sampled_from(["ina219", "pmic", "estimate"]),
)
def test_the_parts_add_up(fps, stream_w, frames, source):
    stream = Spec(fps=5, power_w=stream_w)
    day = day_of(fps, PEAK, stream, frames=frames, source=source, rounds=1)
    parts = day.idle_wh, day.camera_wh, day.work_wh
    assert min(parts) >= 0
    assert sum(parts) == pytest.approx(day.energy_wh)
    assert 0 <= day.closing_camera_saves_wh <= day.camera_wh


def test_a_camera_that_wakes_300_times_a_day(edge):
    import_runs(edge, build_run(PEAK, idle_w=3))
    flags = ("pick", "--fps", "300/day", "--battery-wh", 480)
    choice, printed = edge.json(*flags), " ".join(edge(*flags).stdout.split())

    assert choice["day"]["work_wh"] == pytest.approx(300 * 0.06 / 3600, rel=1e-2)
    assert choice["battery"]["days"] == pytest.approx(5, rel=1e-3)
    assert "~96.0 Wh a day at 300/day idle 72.0 Wh" in printed
    for words in ("camera ~24.0 Wh", "lasts ~5.0 days", "hardly matters", "save ~23.9 Wh a day"):
        assert words in printed
    assert "edge run --fps" not in printed  # it would take no such stream


def test_a_busy_model_matters_and_flat_out_has_no_day(edge):
    import_runs(edge, build_run(PEAK, idle_w=3))
    assert "hardly" not in edge("pick", "--fps", 45).stdout
    assert edge.json("pick", "--battery-wh", 6)["day"] is None


@pytest.mark.parametrize("text", ["5 fps", "29.97 fps", "10/min", "300/day", "7/hour", "1/week"])
def test_a_rate_is_shown_as_it_is_written(text):
    assert rate(values.rate(text)) == text
