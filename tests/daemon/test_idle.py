"""What the daemon publishes between runs."""

import os
import shutil
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.service import plug_in_sensor
from support.waiting import until

from edge.bench.live import read_live
from edge.bench.lock import bench_lock
from edge.daemon import idle

WITH_SENSOR = "sensor: {source: hwmon}"


def metrics(board):
    families = text_string_to_metric_families((board.home / "metrics/edge_board.prom").read_text())
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_it_publishes_power_and_temperature(board, edge):
    plug_in_sensor(edge.sysfs, watts=3.25)
    zone = edge.sysfs / "class/thermal/thermal_zone0"
    zone.mkdir(parents=True)
    (zone / "temp").write_text("51500\n")
    board.start(WITH_SENSOR)
    board.pass_time(20)
    live = read_live()
    assert (live.meter.basis, live.power_w, live.health.temperature_c) == ("measured", 3.25, 51.5)
    assert metrics(board)["edge_board_power_watts"] == 3.25
    assert metrics(board)["edge_board_temperature_celsius"] == 51.5


def test_with_no_sensor_the_watts_are_marked_as_an_estimate(board):
    board.start()
    board.pass_time(20)
    assert read_live().meter.basis == "estimated"
    assert read_live().power_w > 0


def test_an_idle_hour_replaces_a_file_on_the_sd_card_twelve_times(board):
    def stamps():
        files = (path for path in board.home.rglob("*") if "run" not in path.parts[-2:])
        return {(path, path.stat().st_ino) for path in files if path.is_file()}

    board.start()
    board.pass_time(20)
    writes = 0
    for _ in range(360):
        before = stamps()
        board.pass_time(10, step_s=10)
        writes += len(stamps() - before)
    assert writes == 12


def test_a_sensor_that_vanishes_is_reported_once_and_taken_up_again(board, edge, caplog):
    chip = plug_in_sensor(edge.sysfs)
    board.start(WITH_SENSOR)
    board.pass_time(20)
    shutil.rmtree(chip)
    board.pass_time(100)
    assert (read_live().power_w, read_live().meter.basis) == (None, "measured")
    assert "hwmon driver has no INA2xx" in read_live().message
    assert metrics(board)["edge_board_sensor_up"] == 0
    assert caplog.text.count("no power reading") == 1
    plug_in_sensor(edge.sysfs, watts=5)
    board.pass_time(100)
    assert read_live().power_w == pytest.approx(5)
    assert metrics(board)["edge_board_sensor_up"] == 1


def test_a_sensor_that_hangs_holds_one_thread_and_sampling_resumes(board, edge, monkeypatch):
    power_file = plug_in_sensor(edge.sysfs) / "power1_input"
    board.start(WITH_SENSOR)
    board.pass_time(20)
    power_file.unlink()
    os.mkfifo(power_file)
    pipe = os.open(power_file, os.O_RDWR)
    threads = threading.active_count()
    with monkeypatch.context() as patch:
        patch.setattr(idle, "READ_TIMEOUT_S", 0.5)
        board.pass_time(600, step_s=10)
    assert read_live().power_w is None
    assert "does not answer" in read_live().message
    assert threading.active_count() <= threads + 1

    power_file.unlink()
    power_file.write_text("6000000\n")
    os.close(pipe)
    until(lambda: board.pass_time(60, step_s=60) or read_live().power_w == 6)


def test_it_blames_no_sensor_while_someone_has_the_bench(board, edge, caplog):
    chip = plug_in_sensor(edge.sysfs)
    board.start(WITH_SENSOR)
    board.pass_time(20)
    shutil.rmtree(chip)
    with bench_lock(0):
        board.pass_time(60)
    assert "no power reading" not in caplog.text
    board.pass_time(2)
    assert "no power reading" in caplog.text
