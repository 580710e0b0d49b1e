"""A window counts only if the worker had the CPU, and the board was in the state that it keeps."""

import json
import os
import signal
import time

import pytest
from msgspec.structs import replace
from PIL import Image
from support.board import CPUFREQ, build_sysfs, ondemand, wire_ina219, write_files
from support.runs import Spec, build_run
from support.tiny import BRIEF, tiny_model
from support.waiting import activity, busy_workers, until

from edge.analyse.document import analyse


def kinds(row):
    return [doubt["kind"] for doubt in row["doubts"]]


def test_idle_and_streams_wait_for_a_held_clock_and_peak_rounds_do_not(edge, tmp_path):
    build_sysfs(edge.sysfs, mhz=2400)
    clock_file = edge.sysfs / CPUFREQ / "scaling_cur_freq"
    wire_ina219(edge, watts=3.08, core_w=2.5, held_w=0.76, clock_file=str(clock_file))
    edge.shorten(HEALTH_PERIOD_S=0.1)

    def run(*flags):
        model = tiny_model(tmp_path / "tiny.onnx")
        flags = ("run", model, "--threads", 1, "--seconds", 0.6, "--json", *flags)
        with edge.start(*flags) as process, ondemand(edge.sysfs, process, hold_s=1.5):
            return json.loads(process.communicate()[0])

    document = run("--fps", 5, "--rounds", 1)
    peak, stream = document["results"]
    assert document["power"]["idle_w"] == pytest.approx(3.08, rel=0.01)
    assert stream["power_w"]["value"] == pytest.approx(3.08, rel=0.02)
    assert (peak["clock_mhz"], stream["clock_mhz"]) == (2400, 1500)
    assert stream["warmup_ms"] < 1200

    document = run("--rounds", 3)
    assert document["power"]["idle_w"] == pytest.approx(3.08, rel=0.01)
    assert [window["variant"] for window in document["raw"]["windows"]] == [None, 0, 0, 0]


def test_a_stopped_worker_spoils_its_window(edge, tmp_path):
    edge.shorten(INTERVAL_S=0.05, BEAT_S=0.05)
    flags = ("--rounds", 1, "--seconds", 1.5, "--threads", 1, "--json")
    with edge.start("run", tiny_model(tmp_path / "tiny.onnx"), *flags) as process:
        until(lambda: activity(edge).get("throughput_ips"))
        workers = until(lambda: busy_workers(process))
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for worker in workers:
                worker.send_signal(number)
            time.sleep(0.3)
        (row,) = json.loads(process.communicate()[0])["results"]

    assert (row["status"], row["spoiled_windows"], row["rounds"]) == ("ok", 1, 1)
    assert "stalled" in row["notes"][-1]


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        ({"stalled_s": 3.0}, "stall"),
        ({"stalled_s": 0.1}, None),
        ({"was_stopped": True}, "stall"),
        ({"suspended_s": 40.0}, "suspend"),
        ({"throttled_s": 0.5}, "cpu_quota"),
        ({"allowed_cores": 3}, "too_few_cores"),
        ({"allowed_cores": 4}, None),
    ],
)
def test_a_worker_that_was_held_back_gives_an_invalid_row(work, kind):
    raw = build_run(Spec(threads=4))
    raw.windows = [replace(w, work=w.work and replace(w.work, **work)) for w in raw.windows]
    (row,) = analyse(raw).results
    assert [doubt.kind for doubt in row.doubts] == ([kind] if kind else [])
    assert row.status == ("invalid" if kind else "ok")


@pytest.mark.parametrize("limit", ["affinity", "quota"])
def test_threads_follow_the_allowed_cores_and_more_are_refused(edge, tmp_path, limit):
    options = {}
    if limit == "affinity":
        options["preexec_fn"] = lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    else:
        write_files(edge.sysfs / "fs/cgroup", **{"cpu.max": "150000 100000"})
        for version_1 in ("cpu", "cpu,cpuacct"):
            files = {"cpu.cfs_quota_us": 150_000, "cpu.cfs_period_us": 100_000}
            write_files(edge.sysfs / "fs/cgroup" / version_1, **files)
    run = ("run", tiny_model(tmp_path / "tiny.onnx"), "--rounds", 1, "--seconds", 0.1)

    assert "more than the 1 core" in edge(*run, "--threads", 2, code=2, **options).stderr
    assert json.loads(edge(*run, "--json", **options).stdout)["results"][0]["threads"] == 1


def test_a_sensor_that_does_not_rise_with_load_measures_nothing(edge, tmp_path):
    wire_ina219(edge, watts=1.2, ripple_w=0.1, core_w=0)
    flags = ("--rounds", 1, "--seconds", 0.3, "--threads", 1, "--fps", 10)
    document = edge.json("run", tiny_model(tmp_path / "tiny.onnx"), *flags, code=4)

    for row in document["results"]:
        assert (row["status"], kinds(row)) == ("invalid", ["sensor_blind"])
        assert row["energy_j_per_image"] is None
        assert "ina219" in row["problems"][0]


@pytest.mark.parametrize("seed", range(5))
def test_only_new_runs_are_held_to_a_rise(seed):
    flat = {"idle_w": 1.2, "noise": 0.005, "seed": seed}
    assert analyse(build_run(Spec(power_w=1.2), **flat)).results[0].status == "invalid"
    assert analyse(build_run(Spec(power_w=1.4), **flat)).results[0].status == "ok"
    assert analyse(build_run(Spec(power_w=1.2), method=1, **flat)).results[0].status == "ok"


def test_a_large_photo_is_decoded_outside_a_streams_figures(edge, tmp_path):
    Image.effect_noise((4000, 3000), 50).save(tmp_path / "photo.bmp")
    model = tiny_model(tmp_path / "tiny.onnx")
    document = edge.json("run", model, "--source", tmp_path / "photo.bmp", "--fps", 50, *BRIEF)
    peak, stream = document["results"]

    assert stream["cpu_ms_per_image"]["value"] < 1 + 10 * peak["cpu_ms_per_image"]["value"]
    assert stream["peak_rss_mb"] == pytest.approx(peak["peak_rss_mb"], rel=0.05)
