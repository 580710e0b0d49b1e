"""`ok`, `passed` and `Ship` are given only with their evidence."""

import shlex

import pytest
from support.reports import csv_rows, page, samples
from support.runs import Spec, build_run, import_runs

from edge.analyse.document import analyse
from edge.analyse.pick import pick
from edge.analyse.ranking import rank
from edge.records.choice import Budget


def choose(raw, **budget):
    return pick(analyse(raw), Budget(**budget))


def winner(raw, **budget):
    row = choose(raw, **budget).winner
    return row and (row.model, row.precision)


def test_an_unknown_accuracy_meets_no_limit_and_beats_no_known_one():
    both = build_run(Spec("scored", accuracy=0.92, memory_mb=90), Spec("unscored", ips=900))
    assert winner(both) == winner(both, min_accuracy=0.9) == ("scored", "fp32")
    assert winner(both, min_accuracy=0.95) is None
    assert winner(both, max_memory_mb=70) == ("unscored", "fp32")
    assert winner(build_run(Spec("a"), Spec("b", ips=900))) == ("b", "fp32")


@pytest.mark.parametrize(
    ("frames", "limit_ms", "meets"),
    [
        (4, 30, False),
        (19, 30, False),
        (20, 30, True),
        (20, 20, False),
        (299, 20, False),
        (300, 11, True),
    ],
)
def test_few_frames_meet_a_latency_limit_only_with_room_to_spare(frames, limit_ms, meets):
    raw = build_run(Spec(fps=2, ips=100), rounds=1, window_s=frames / 2)  # 9.5 to 10.5 ms
    (row,) = analyse(raw).results
    assert (row.images, row.latency_ms.p99 is None) == (frames, frames < 300)
    assert bool(choose(raw, fps=2, max_latency_ms=limit_ms).winner) == meets


def test_pick_names_a_run_with_enough_frames_for_a_p99(edge):
    import_runs(edge, build_run(Spec(fps=2), rounds=1))
    (reason,) = edge.json("pick", "--fps", 2, "--max-latency-ms", 30, code=4)["candidates"][0][
        "reasons"
    ]
    words = shlex.split(reason.split("`")[1])
    flags = dict(zip(words[3::2], words[4::2], strict=True))

    assert float(flags["--fps"]) * int(flags["--rounds"]) * int(flags["--seconds"]) >= 300
    assert "* The slowest of 4 frames" in " ".join(edge("report").stdout.split())
    assert page(edge).tables["At 2 fps"][0]["p99 ms"] == "10.5 slowest of 4"


def test_a_row_that_misses_another_limit_is_sent_on_no_longer_run():
    raw = build_run(Spec(fps=2, accuracy=0.9), rounds=1)
    choice = choose(raw, fps=2, max_latency_ms=30, min_accuracy=0.95)
    assert choice.nearest_miss.reasons == ["top-1 90.0% is under 95%"]


@pytest.mark.parametrize(("windows", "has_winner"), [(2, False), (8, False), (9, True)])
def test_an_unfinished_run_needs_every_variants_windows(windows, has_winner):
    raw = build_run(Spec("a"), Spec("b", ips=200), status="interrupted")
    del raw.windows[windows:]
    assert bool(winner(raw)) == bool(rank(analyse(raw))) == has_winner


def test_a_tie_goes_to_accuracy_and_then_to_energy_above_idle():
    shelf = build_run(
        Spec("cheap", ips=900, accuracy=0.85),
        Spec("good", ips=100, accuracy=0.95),
        Spec("good and heavy", ips=10, accuracy=0.95),
    )
    assert winner(shelf) == ("cheap", "fp32")
    choice = choose(shelf, fps=0.0035)
    assert choice.winner.model == "good"
    assert [each.outcome for each in choice.candidates] == ["winner", "tied", "tied"]
    assert not any("0.0%" in reason for each in choice.candidates for reason in each.reasons)


@pytest.mark.parametrize(("ips", "best"), [(96, "good"), (94, "cheap")])
def test_a_tie_ends_at_five_percent(ips, best):
    raw = build_run(Spec("cheap", accuracy=0.85), Spec("good", ips=ips, accuracy=0.95), window_s=20)
    assert winner(raw)[0] == best


@pytest.mark.parametrize(("accuracy", "precision"), [(0.9, "int8"), (0.88, "fp32")])
def test_an_undecided_int8_wins_only_if_it_kept_the_bar(accuracy, precision):
    raw = build_run(
        Spec(accuracy=0.9), Spec(precision="int8", ips=300, accuracy=accuracy), images=50
    )
    assert analyse(raw).results[1].int8.verdict == "undecided"
    assert winner(raw) == ("net", precision)


def test_a_model_that_only_guesses_is_timed_and_never_wins():
    raw = build_run(Spec("guesses", ips=900, accuracy=0.2))
    (row,) = analyse(raw).results
    assert (row.status, row.at_chance, row.throughput_ips.value) == (
        "invalid",
        True,
        pytest.approx(900),
    )
    assert winner(raw) is None


def test_a_broken_int8_is_failed_in_every_format_with_its_figures(edge):
    specs = Spec(accuracy=0.9), Spec(precision="int8", ips=250, accuracy=0.5)
    import_runs(edge, build_run(*specs))
    row = edge.json("report")["results"][1]
    metrics = edge("report", "--format", "prom").stdout

    assert (row["status"], row["doubts"][0]["kind"]) == ("failed", "broken")
    assert "50.0% failed" in edge("report").stdout
    assert csv_rows(edge("report", "--format", "csv").stdout)[1]["status"] == "failed"
    assert [each["Status"] for each in page(edge).tables["At peak"]] == ["ok", "failed"]
    assert [value for _, value in samples(metrics, "edge_variant_ok")] == [1, 0]
    assert len(samples(metrics, "edge_variant_image_energy_joules")) == 2


@pytest.mark.parametrize(
    ("frames", "watts", "basis"), [("camera", 4, "measured"), ("/photos", 5, "estimated")]
)
def test_a_battery_feeds_the_camera_too(frames, watts, basis):
    raw = build_run(Spec(fps=5, power_w=4), frames=frames)
    battery = choose(raw, fps=5, battery_wh=20).battery
    assert (battery.hours, battery.basis) == (pytest.approx(20 / watts, rel=1e-3), basis)
