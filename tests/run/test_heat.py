"""Cooling between rounds, and the soak."""

import threading
import time

import pytest
from msgspec.structs import replace
from support.runs import Spec, build_run, import_runs
from support.tiny import BRIEF, tiny_model
from support.waiting import activity, until

from edge.records.board import Health, Trace


def test_a_round_waits_until_the_board_has_cooled(edge, tmp_path):
    sensor = edge.sysfs / "class/hwmon/hwmon0"
    sensor.mkdir(parents=True)
    (sensor / "name").write_text("cpu_thermal\n")
    (sensor / "temp1_input").write_text("78000\n")
    cooled_s = []
    edge.shorten(INTERVAL_S=0.05, COOLING_STEP_S=0.1, HEALTH_PERIOD_S=0.1)

    def cool_down():
        until(lambda: activity(edge).get("phase") == "cooling")
        cooled_s.append(time.monotonic())
        (sensor / "temp1_input").write_text("55000\n")

    threading.Thread(target=cool_down, daemon=True).start()
    document = edge.json("run", tiny_model(tmp_path / "tiny.onnx"), *BRIEF)

    assert cooled_s[0] < document["raw"]["windows"][0]["start_s"]
    assert document["results"][0]["temperature_c"] == 55


def test_a_soak_is_one_window_per_variant(edge):
    edge.shorten(BEAT_S=0.05)
    document = edge.json("run", "soak", "--seconds", 0.3, "--threads", 1)

    for row in document["results"]:
        assert (row["status"], row["rounds"]) == ("ok", 1)
        assert row["soak"]["cold_ips"] > 0 < row["soak"]["sustained_ips"]
        assert row["soak"]["throttled_after_s"] is None


def test_throttling_is_a_soaks_result_and_spoils_nothing(edge):
    raw = build_run(Spec(), source="estimate", rounds=1, window_s=100.0, soak=True)
    window = raw.windows[-1]
    seconds = range(1, 101)
    progress = [(window.start_s + s, 120 * min(s, 40) + 80 * max(s - 40, 0)) for s in seconds]
    health = [Health(window.start_s + s, 80, 2400, 0x60006 if s >= 40 else 0) for s in seconds]
    work = replace(window.work, progress=progress, images=progress[-1][1])
    raw.windows[-1] = replace(window, work=work, trace=Trace(health=health))
    import_runs(edge, raw)

    (row,) = edge.json("report")["results"]
    assert row["status"] == "ok"
    assert row["soak"] == pytest.approx(
        {"cold_ips": 120, "sustained_ips": 80, "throttled_after_s": 40}
    )
    assert "throttled after 40 s" in " ".join(edge("report").stdout.split())
