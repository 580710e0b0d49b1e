import itertools
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from support.board import CPUFREQ, add_hwmon, build_sysfs, following_the_load, write_files
from support.colours import colour_labels, colour_model, colour_photos
from support.runs import Spec, build_run
from support.tiny import tiny_model
from support.waiting import until

from edge.analyse.document import analyse
from edge.analyse.pick import entries_of
from edge.analyse.tuning import confirmed
from edge.records.choice import Budget

QUICKLY = ("--fps", 5, "--seconds", 0.2, "--source", "pattern")


def run_snippet(edge, snippet, then):
    subprocess.run([sys.executable, "-c", f"{snippet}\n{then}"], check=True, env=edge.env)


@pytest.mark.skipif(psutil.cpu_count(logical=False) == 1, reason="one thread never spins")
def test_it_halves_the_cpu_time_of_onnx_runtimes_defaults(edge, data):
    model = data / "models/st/flowers_128.onnx"
    tuning = edge.json(
        "tune", model, "--fps", 10, "--seconds", 0.4, "--rounds", 3, "--threads", "1,2"
    )
    (saving,) = tuning["savings"]
    winner, default = tuning["winner"], saving["default"]
    assert (winner["spinning"], default["spinning"]) == (False, True)
    assert winner["rounds"] == default["rounds"] == 3
    assert saving["cpu_time"]["value"] >= 0.5
    kept = winner["energy_j_per_image"]["value"] / default["energy_j_per_image"]["value"]
    assert saving["energy"]["value"] == pytest.approx(1 - kept, abs=0.02)  # paired, not pooled
    assert saving["energy"]["low"] < 1 - kept < saving["energy"]["high"]
    assert tuning["power"]["basis"] == "estimated"
    applied = f"session.get_session_options().intra_op_num_threads == {winner['threads']}"
    run_snippet(edge, tuning["python"], f"assert {applied}")


def test_the_printed_lines_run_whatever_the_file_is_called(edge, data, tmp_path):
    model = tmp_path / f"it's \"[bold]é {'long ' * 20}.tflite"
    model.write_bytes((data / "models/mlperf-tiny/resnet8_int8.tflite").read_bytes())
    printed = edge("tune", model, *QUICKLY, "--rounds", 1, "--threads", 1).stdout
    assert "Those are the runtime's defaults" in printed
    run_snippet(edge, printed[printed.index("# In your program") :], "interpreter.invoke()")


def test_a_broken_int8_file_is_never_even_timed(edge, tmp_path):
    files = colour_model(tmp_path / "m.onnx"), colour_model(tmp_path / "m_int8.onnx", input_scale=9)
    labelled = ("--data", colour_photos(tmp_path / "photos", each=4), "--normalize", "unit")
    labels = ("--labels", colour_labels(tmp_path / "labels.txt"))
    tuning = edge.json("tune", *files, *labelled, *labels, *QUICKLY, "--rounds", 1, "--threads", 1)
    assert tuning["winner"]["precision"] == "fp32"
    (broken,) = (trial for trial in tuning["searched"] if trial["precision"] == "int8")
    assert (broken["rounds"], broken["reasons"][0][:14]) == (0, "INT8 is broken")


def test_losers_are_dropped_early(edge, tmp_path):
    files = [tiny_model(tmp_path / f"{mb}mb.onnx", mb) for mb in (12, 0, 14, 16)]
    tuning = edge.json("tune", *files, *QUICKLY, "--rounds", 1, "--threads", 1)
    rounds = {trial["model"]: trial["rounds"] for trial in tuning["searched"]}
    assert sorted(rounds.values()) == [1, 1, 2, 2]
    assert rounds[tuning["winner"]["model"]] == 2


@pytest.mark.parametrize(("default_w", "winner"), [(4.0, 1), (4.99, 0), (6.0, 0)])
def test_a_default_that_surely_wins_the_fresh_rounds_is_the_winner(default_w, winner):
    specs = Spec(threads=2, fps=5, power_w=5), Spec(threads=1, fps=5, power_w=default_w)
    document = analyse(build_run(*specs, noise=0.01))
    assert confirmed(document, entries_of(document, Budget(fps=5)), 5).index == winner


def test_nothing_keeps_up(edge, tmp_path):
    edge.use_double("faulty_runtime")
    model = tiny_model(tmp_path / "takes100ms.onnx")
    printed = edge("tune", model, "--fps", 50, "--seconds", 0.5, "--threads", 1, code=4).stdout
    assert "No settings fit" in printed
    assert "of 50 frames a second" in " ".join(printed.split())


@pytest.fixture
def cpu(edge):
    """Reads the fake board's governor, cap and one of the governor's tunables."""
    build_sysfs(edge.sysfs, governor="ondemand")
    policy = edge.sysfs / CPUFREQ
    tunables = write_files(policy.parent / "ondemand", up_threshold=50)
    files = policy / "scaling_governor", policy / "scaling_max_freq", tunables / "up_threshold"
    return lambda: tuple(file.read_text().strip() for file in files)


AS_FOUND = ("ondemand", "2400000", "50")


@contextmanager
def sensor(edge, milliamps):
    """A hwmon sensor. `milliamps` is told whether the workers are at work."""
    meter = add_hwmon(edge.sysfs, "ina219", shunt_resistor=10_000, in0_input=10, in1_input=5000)
    (edge.home / "settings.yaml").write_text("sensor: {source: hwmon}")
    edge.shorten(INSTANTS_WINDOW_S=0.4, IDLE_SETTLE_S=0)
    ticks = itertools.count()

    def write(is_working):
        drawn = milliamps(is_working) + next(ticks) % 7
        write_files(meter, power1_input=5000 * drawn, curr1_input=drawn)

    with following_the_load(write):
        yield


def test_a_sensor_that_does_not_rise_with_load_gives_no_winner(edge, tmp_path):
    flags = (*QUICKLY, "--seconds", 0.4, "--threads", 1)
    with sensor(edge, lambda _: 1000):
        tuning = edge.json("tune", tiny_model(tmp_path / "tiny.onnx"), *flags, code=4)
    assert tuning["winner"] is None
    assert "does not rise with load" in tuning["searched"][0]["reasons"][0]


def test_a_governor_that_saves_power_is_found_and_put_back(edge, cpu, tmp_path):
    write_files(edge.sysfs / CPUFREQ, scaling_available_governors="ondemand powersave")
    flags = (*QUICKLY, "--seconds", 0.4, "--rounds", 2, "--threads", 1)

    def milliamps(is_working):
        return (6 if cpu()[0] == "powersave" else 10) * (120 if is_working else 100)

    with sensor(edge, milliamps):
        tuning = edge.json("tune", tiny_model(tmp_path / "tiny.onnx"), *flags)
    assert tuning["winner"], tuning
    assert tuning["winner"]["governor"] == "powersave"
    assert tuning["savings"][0]["energy"]["value"] == pytest.approx(0.4, abs=0.1)
    assert tuning["shell"].startswith("echo powersave | sudo tee /sys/")
    assert {trial["max_mhz"] for trial in tuning["searched"]} == {None, 1500, 1900}
    assert cpu() == AS_FOUND


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_settings_are_restored_however_it_ends(edge, cpu, tmp_path, end):
    model = tiny_model(tmp_path / "tiny.onnx")
    flags = (*QUICKLY, "--seconds", 0.3, "--threads", 1)
    with edge.start("tune", model, *flags, start_new_session=True) as tuner:
        until(lambda: cpu()[0] in ("powersave", "performance"))
        # The kernel forgets a governor's tunables when it is left.
        (edge.sysfs / CPUFREQ / "../ondemand/up_threshold").write_text("80")
        os.killpg(tuner.pid, end)
    assert tuner.returncode != 0
    until(lambda: cpu() == AS_FOUND, limit_s=30)


def test_the_cpu_can_be_left_alone(edge, cpu, tmp_path):
    arguments = (*QUICKLY, "--rounds", 1, "--threads", 1, "--keep-cpu-settings")
    tuning = edge.json("tune", tiny_model(tmp_path / "tiny.onnx"), *arguments)
    assert len(tuning["searched"]) == 1
    assert "not searched" in tuning["notes"][-1]


def test_a_slow_rate_is_answered_from_peak_and_idle(edge, tmp_path):
    files = [tiny_model(tmp_path / f"{mb}mb.onnx", mb) for mb in (12, 0)]
    flags = ("--fps", "300/day", "--rounds", 1, "--seconds", 0.1, "--source", "pattern")
    tuning = edge.json("tune", *files, *flags, "--threads", 1)
    idle_w, winner = tuning["power"]["idle_w"], tuning["winner"]

    assert (winner["model"], tuning["extrapolated"]) == ("0mb", True)
    assert not any("edge pick" in note for note in tuning["notes"])
    assert winner["energy_j_per_image"]["value"] == pytest.approx(288 * idle_w, rel=1e-3)
    assert tuning["day"]["energy_wh"] == pytest.approx(24 * (idle_w + 1), rel=1e-3)
    assert edge("tune", files[1], *flags, "--threads", 1).stdout.startswith("At 300/day, run")
