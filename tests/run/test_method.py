"""`edge run` takes its windows as the method says, and its figures follow from them."""

import json
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from scipy import stats
from support.board import wire_ina219
from support.tiny import BRIEF, tiny_model
from support.waiting import busy_workers


def loaded(document, variant=None):
    windows = [window for window in document["raw"]["windows"] if window["work"]]
    return [window for window in windows if variant in (None, window["variant"])]


def test_a_bare_run_profiles_the_starter_model(edge):
    edge.shorten(ESTIMATE_WINDOW_S=0.1, LEAST_CAP_S=0, DEFAULT_CAP_ROUNDS=1)
    document = edge.json("run")

    assert (document["format"], document["name"], document["status"]) == (1, "quick", "complete")
    assert document["power"]["basis"] == "estimated"
    assert {(row["runtime"], row["precision"]) for row in document["results"]} == {
        (runtime, precision)
        for runtime in ("litert", "onnxruntime")
        for precision in ("fp32", "int8")
    } | {("ncnn", "fp32")}
    for row in document["results"]:
        assert (row["model"], row["status"], row["fps"]) == ("starter", "ok", None)
        energy = row["energy_j_per_image"]
        assert energy["low"] < energy["value"] < energy["high"]
        assert energy["value"] == pytest.approx(
            row["power_w"]["value"] / row["throughput_ips"]["value"]
        )
        assert row["rounds"] >= 4
        assert row["peak_rss_mb"] > row["size_mb"]

    assert json.loads(edge("report", "--format", "json").stdout) == document
    table = edge("report").stdout
    assert max(map(len, table.splitlines())) <= 80
    assert table.count(" ok") == 5
    assert "is cheapest at peak" in table
    assert "only ranks variants" in " ".join(table.split())


def test_each_round_takes_each_variant_once_and_in_another_order(edge, tmp_path):
    models = [tiny_model(tmp_path / f"{name}.onnx") for name in "abc"]

    document = edge.json("run", *models, "--rounds", 3, "--seconds", 0.1, "--threads", 1)

    windows = document["raw"]["windows"]
    orders = [[w["variant"] for w in loaded(document) if w["round"] == n] for n in range(3)]
    assert windows[0]["variant"] is None
    assert [sorted(order) for order in orders] == [[0, 1, 2]] * 3
    assert orders[0] == orders[1][::-1] != orders[2]
    assert all(before["end_s"] < after["start_s"] for before, after in pairwise(windows))
    assert all(w["work"]["load_end_s"] < w["start_s"] for w in loaded(document))


def test_figures_pool_the_windows(edge, tmp_path):
    edge.use_double("faulty_runtime")
    model = tiny_model(tmp_path / "takes20ms.onnx")

    document = edge.json("run", model, "--rounds", 4, "--seconds", 0.2, "--threads", 1)

    (row,) = document["results"]
    images = [window["work"]["images"] for window in loaded(document)]
    durations_s = [window["end_s"] - window["start_s"] for window in loaded(document)]
    rate = sum(images) / sum(durations_s)
    residuals = [n - rate * s for n, s in zip(images, durations_s, strict=True)]
    half_width = stats.t.ppf(0.975, 3) * stats.sem(residuals) / (sum(durations_s) / 4)
    assert row["images"] == sum(images)
    assert row["throughput_ips"] == pytest.approx(
        {"value": rate, "low": max(0, rate - half_width), "high": rate + half_width}
    )
    latency = row["latency_ms"]
    assert 20 <= row["stages_ms"]["inference"] <= latency["p90"]
    assert latency["p99"] is None  # under 300 frames
    assert 20 <= latency["mean"] <= 1000 / rate


def test_a_stream_holds_whole_frame_slots_and_sleeps_between_them(edge, tmp_path):
    model = tiny_model(tmp_path / "tiny.onnx")

    document = edge.json(
        "run", model, "--fps", 4.5, "--threads", 2, "--rounds", 1, "--seconds", 1.1
    )

    peak, stream = document["results"]
    assert (peak["fps"], peak["spinning"], peak["dropped_frames"]) == (None, True, None)
    assert (stream["fps"], stream["spinning"], stream["threads"]) == (4.5, False, 2)
    assert stream["images"] + stream["dropped_frames"] == 5
    assert stream["cpu_percent"] < 5
    assert stream["energy_j_per_image"]["value"] >= document["power"]["idle_w"] / 4.5 * 0.99


def test_a_stream_that_cannot_keep_up_counts_its_dropped_frames(edge, tmp_path):
    edge.use_double("faulty_runtime")
    model = tiny_model(tmp_path / "takes50ms.onnx")

    document = edge.json("run", model, "--fps", 100, "--rounds", 1, "--seconds", 1)

    stream = document["results"][1]
    (window,) = loaded(document, 1)
    slots = 100 * (window["end_s"] - window["start_s"])
    assert stream["throughput_ips"]["value"] <= 20
    assert stream["images"] + stream["dropped_frames"] == pytest.approx(slots, rel=0.1)
    assert "cannot keep up" in edge("report").stdout


def test_a_slow_camera_moves_only_a_streams_latency(edge, tmp_path):
    edge.use_double("camera", FAKE_CAMERA_DELAY_S=0.05)
    model = tiny_model(tmp_path / "tiny.onnx")

    document = edge.json("run", model, "--fps", 5, "--rounds", 1, "--seconds", 0.6, "--threads", 1)

    peak, stream = document["results"]
    assert document["frames"] == "camera"
    assert peak["stages_ms"]["capture"] == 0
    assert stream["latency_ms"]["p50"] >= stream["stages_ms"]["capture"] >= 50
    assert stream["stages_ms"]["inference"] < 50


def test_peak_memory_is_each_variants_own_and_leaves_out_a_fat_parents(edge, tmp_path):
    small = tiny_model(tmp_path / "small.onnx")
    large = tiny_model(tmp_path / "large.onnx", ballast_mb=60)
    fat = "ballast = b'x' * 300_000_000; import edge.__main__"
    command = [sys.executable, "-P", "-c", fat, "run", small, *map(str, BRIEF), "--json"]

    (alone,) = edge.json("run", small, *BRIEF)["results"]
    first, after = edge.json("run", large, small, *BRIEF)["results"]
    (under_it,) = json.loads(subprocess.check_output(command, env=edge.env))["results"]

    assert first["peak_rss_mb"] > alone["peak_rss_mb"] + 50
    assert after["peak_rss_mb"] == pytest.approx(alone["peak_rss_mb"], rel=0.05)
    assert under_it["peak_rss_mb"] == pytest.approx(alone["peak_rss_mb"], rel=0.05)


def test_twins_tie_on_a_board_that_slows_as_the_run_goes_on(edge, tmp_path):
    twins = [tiny_model(tmp_path / f"{name}.onnx") for name in "ab"]
    raw = edge.json("run", *twins, "--rounds", 4, "--seconds", 0.05, "--threads", 1)["raw"]
    # The run's own order of windows, replayed with no noise but a drift of 10%.
    windows = [window for window in raw["windows"] if window["work"]]
    for place, window in enumerate(windows):
        window["end_s"] = window["start_s"] + 0.05
        window["work"]["images"] = round(10_000 / (1 + 0.1 * place / (len(windows) - 1)))
    raw["plan"]["id"] = "drifting"
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "raw": raw}))
    edge("import", tmp_path / "run.json")

    a, b = (row["throughput_ips"]["value"] for row in edge.json("report", "drifting")["results"])
    assert a == pytest.approx(b, rel=0.005)


def test_a_wall_clock_that_jumps_moves_no_figure(edge, tmp_path):
    edge.use_double("faulty_runtime", FAKE_CLOCK_JUMPS=1)
    wire_ina219(edge, watts=5, ripple_w=0.01)  # the model mostly sleeps, so no rise is due
    model = tiny_model(tmp_path / "takes20ms.onnx")

    (row,) = edge.json("run", model, "--rounds", 1, "--seconds", 1, "--threads", 1)["results"]

    latencies_ms = [row["latency_ms"][name] for name in ("mean", "p50", "p90")]
    assert 20 <= min(latencies_ms) <= max(latencies_ms) < 60_000
    assert 1 / 60 < row["throughput_ips"]["value"] <= 50
    assert row["energy_j_per_image"]["value"] == pytest.approx(
        5 / row["throughput_ips"]["value"], rel=0.01
    )


def test_no_worker_runs_during_an_idle_window(edge, tmp_path):
    wire_ina219(edge, idle_w=3)
    flags = ("--rounds", 2, "--seconds", 0.4, "--threads", 1, "--quiet")
    sightings = []
    with edge.start("run", tiny_model(tmp_path / "tiny.onnx"), *flags) as process:
        while process.poll() is None:
            before_s = time.monotonic()
            if busy_workers(process):
                sightings.append((before_s, time.monotonic()))

    idle = [window for window in edge.json("report")["raw"]["windows"] if not window["work"]]
    assert sightings and len(idle) >= 2
    for window in idle:
        assert not any(window["start_s"] < a and b < window["end_s"] for a, b in sightings)


def test_a_time_cap_ends_an_adaptive_run(edge, tmp_path):
    edge.take_real_time()
    document = edge.json("run", tiny_model(tmp_path / "tiny.onnx"), "--max-seconds", 0.5)

    (row,) = document["results"]
    assert (row["status"], row["rounds"]) == ("ok", 1)
    assert row["throughput_ips"]["low"] is None


def test_quiet_prints_nothing_when_all_is_well(edge, tmp_path):
    result = edge("run", tiny_model(tmp_path / "tiny.onnx"), *BRIEF, "--quiet")

    assert result.stdout == result.stderr == ""
