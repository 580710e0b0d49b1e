"""What the daemon runs, and when."""

import gc
import os
import signal
import sys
import time
from itertools import pairwise

import psutil
import pytest
from support.runs import Spec
from support.waiting import until

from edge.bench.live import read_live, write_live
from edge.bench.lock import bench_lock
from edge.daemon.service import Service
from edge.records.live import LiveState
from edge.store.store import open_store

HOUR_S = 3600
HOURLY = "daemon: {every: 1h}"
LOST_CAMERA = [Spec(), Spec(fps=5, failure="the camera sent no frame")]


def gaps_s(board):
    return [later.time_s - earlier.time_s for earlier, later in pairwise(board.starts)]


def test_with_no_schedule_it_runs_once_even_across_restarts(board):
    for _ in range(3):
        board.start()
        board.pass_time(24 * HOUR_S, step_s=900)
        board.service.stop()
    assert [start.scheduled for start in board.starts] == [False]
    assert "daemon-quick" in board.starts[0].arguments


def test_a_model_is_profiled_once_its_copy_has_ended(board):
    (board.home / "suites/quick.yaml").write_text("targets: [../own.onnx]")
    (board.home / "own.onnx").write_bytes(b"weights")
    board.start()
    board.pass_time(20)
    with (board.home / "models/new.tflite").open("wb", buffering=0) as copy:
        for _ in range(100):
            copy.write(b"more")
            board.pass_time(2)
    assert len(board.starts) == 1
    board.pass_time(200)
    assert [start.scheduled for start in board.starts] == [False, False]


def test_an_edited_suite_is_run_again(board):
    board.start()
    board.pass_time(20)
    (board.home / "suites/quick.yaml").write_text("targets: [models]\nthreads: [1, 2]")
    board.pass_time(200)
    assert len(board.starts) == 2


@pytest.mark.parametrize("jump_s", [0, HOUR_S, -HOUR_S, -50 * 365 * 24 * HOUR_S])
def test_a_clock_that_jumps_runs_nothing_twice_and_skips_nothing(board, monkeypatch, jump_s):
    board.start(HOURLY)
    board.pass_time(HOUR_S / 2, step_s=60)
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + jump_s)
    board.service.stop()
    board.start(HOURLY)
    board.pass_time(2 * HOUR_S, step_s=60)
    assert gaps_s(board) == [HOUR_S, HOUR_S]
    assert [start.scheduled for start in board.starts] == [False, True, True]


@pytest.mark.parametrize(("off_s", "wait_s"), [(900, 2700), (9 * HOUR_S, 0), (-1e9, HOUR_S)])
def test_after_a_reboot_the_timer_goes_on_from_the_last_run(board, monkeypatch, off_s, wait_s):
    board.start(HOURLY)
    board.pass_time(20)
    board.service.stop()
    (board.home / "run/schedule.json").unlink()
    later = time.time() + off_s
    monkeypatch.setattr(time, "time", lambda: later)
    board.now_s = 0.0
    board.start(HOURLY)
    board.pass_time(wait_s + 300, step_s=10)
    assert [start.time_s for start in board.starts[1:]] == [pytest.approx(wait_s, abs=150)]


@pytest.mark.parametrize(
    "ending",
    [
        {"store": [Spec(), Spec(name="bad", failure="the worker crashed")], "script": "exit 1"},
        {"store": [Spec(throttled=True)], "script": "exit 4"},
        {"script": "echo error: not a model >&2; exit 2"},
    ],
)
def test_a_run_that_would_end_the_same_way_is_not_repeated(board, ending):
    board.runs_will(**ending)
    board.start()
    board.pass_time(10 * HOUR_S, step_s=120)
    assert len(board.starts) == 1


def test_a_missing_device_is_reported_and_retried_with_back_off(board, caplog):
    board.runs_will(script="echo error: no camera was found >&2; exit 1")
    board.start()
    board.pass_time(2600, step_s=5)
    assert gaps_s(board) == [10, 15, 25, 45, 85, 165, 325, 605, 605, 605]
    assert "no camera was found" in read_live().message
    assert "no camera was found" in caplog.text
    board.runs_will(store=[Spec()])
    board.pass_time(3 * HOUR_S, step_s=60)
    assert len(board.starts) == 12
    assert "no camera" not in read_live().message


@pytest.mark.parametrize(
    "ending",
    [
        {"store": LOST_CAMERA, "script": "exit 1"},
        {"store": [Spec()], "status": "interrupted", "script": "kill -KILL $$"},
    ],
)
def test_a_fault_that_strikes_midway_gets_four_attempts(board, ending):
    board.runs_will(**ending)
    board.start()
    board.pass_time(10 * HOUR_S, step_s=120)
    assert len(board.starts) == 4


def test_a_run_that_always_trips_the_watchdog_gets_four_attempts(board):
    board.runs_will()
    for _ in range(8):
        board.service, starts = Service(None, board.now_s), len(board.starts)
        for _ in range(10):
            if len(board.starts) == starts:
                board.pass_time(60, step_s=60)
    assert len(board.starts) == 4


def test_continuous_runs_follow_each_other_but_a_broken_suite_does_not_spin(board):
    board.start("daemon: {every: continuous}")
    board.pass_time(60)
    assert set(gaps_s(board)) == {4}
    board.starts.clear()
    board.runs_will(script="exit 2")
    board.pass_time(600)
    assert 4 <= len(board.starts) <= 8


def test_it_starts_nothing_while_someone_has_the_bench_and_leaves_their_live_state(board):
    board.start()
    theirs = LiveState(writer="run", pid=1, user="ann", time_s=0, interval_s=1)
    with bench_lock(0):
        write_live(theirs)
        board.pass_time(60)
        assert (board.starts, read_live()) == ([], theirs)
    board.pass_time(10)
    assert len(board.starts) == 1


def test_the_watchdog_is_fed_only_while_the_run_gets_work_done(board, notifications):
    board.runs_will(script="exec sleep 600", linger=True)
    board.start()
    board.pass_time(10)
    fed = []
    with bench_lock(0):
        for steps in (1, 2, 2, 2, 3):
            notifications()
            pid = board.process.pid
            write_live(
                LiveState(writer="run", pid=pid, user="", time_s=0, interval_s=1, steps=steps)
            )
            board.pass_time(2)
            fed.append("WATCHDOG=1" in notifications())
    assert fed == [True, True, False, False, True]


def test_without_systemd_it_ends_a_stuck_run_itself_even_one_that_ignores_sigterm(board):
    ready = board.home / "ready"
    board.runs_will(script=f"trap '' TERM; touch {ready}; exec sleep 600", linger=True)
    board.start()
    board.pass_time(10)
    stuck = board.process
    until(ready.exists)
    board.runs_will(store=[Spec()])
    board.pass_time(1000, step_s=10)
    assert stuck.wait(60) == -signal.SIGKILL
    board.pass_time(100)
    assert len(board.starts) == 2


@pytest.mark.parametrize(
    "bad", ["daemon: {every: 0s}", "daemon: {suite: nope}", "board: nope", "daemon: ["]
)
def test_a_reload_with_bad_settings_keeps_the_old_ones(board, caplog, notifications, bad):
    board.start(HOURLY)
    board.pass_time(20)
    (board.home / "settings.yaml").write_text(bad)
    notifications()
    board.service.reload()
    assert "keeping the old settings" in caplog.text
    assert notifications()[::2] == ["RELOADING=1", "READY=1"]
    board.pass_time(HOUR_S + 200, step_s=60)
    assert [start.scheduled for start in board.starts] == [False, True]


def test_a_reload_takes_up_a_suite_beside_the_settings(board):
    board.start()
    board.pass_time(20)
    (board.home / "Line 2.yaml").write_text("targets: [models]")
    (board.home / "settings.yaml").write_text("daemon: {suite: Line 2.yaml}")
    board.service.reload()
    board.pass_time(20)
    assert len(board.starts) == 2
    assert "daemon-Line 2" in board.starts[1].arguments


def test_a_link_to_nowhere_with_an_odd_name_is_reported_until_it_is_mended(
    board, caplog, notifications
):
    link = board.home / "café\nREADY=0.onnx"
    link.symlink_to("nowhere")
    (board.home / "suites/quick.yaml").write_text('targets: ["../café\\nREADY=0.onnx"]')
    board.start()
    board.pass_time(200)
    assert "broken link" in read_live().message
    assert "READY=0" not in {line[:7] for line in notifications()}
    assert (len(caplog.records), board.starts) == (1, [])
    (board.home / "nowhere").write_bytes(b"weights")
    board.pass_time(200)
    assert len(board.starts) == 1


def test_a_link_to_nowhere_in_the_models_folder_stops_no_run(board):
    (board.home / "models" / os.fsdecode(b"caf\xe9.onnx")).symlink_to("nowhere")
    board.start()
    board.pass_time(200)
    assert len(board.starts) == 1


def test_a_reload_tries_a_refused_run_again(board):
    board.runs_will(script="echo error: cannot read net.onnx >&2; exit 2")
    board.start()
    board.pass_time(60)
    assert "on a reload. The last one failed: cannot read net.onnx" in read_live().message
    board.service.reload()
    board.pass_time(10)
    assert len(board.starts) == 2


def test_a_folder_that_cannot_be_written_is_logged_once_and_stops_no_run(board, caplog):
    (board.home / "metrics").write_text("in the way")
    board.start()
    board.pass_time(100)
    assert len(board.starts) == 1
    assert caplog.text.count("File exists") == 1


def test_hundreds_of_cycles_leave_memory_descriptors_and_disk_flat(board):
    def use_after(cycles):
        while len(board.starts) < cycles:
            board.pass_time(60, step_s=20)  # start, finish, and an idle reading
            board.starts[:] = [None] * len(board.starts)
        gc.collect()
        files = [path for path in board.home.rglob("*") if path.is_file()]
        disk = sum(path.stat().st_size for path in files)
        this = psutil.Process()
        return sys.getallocatedblocks(), disk, this.num_fds(), len(this.children()), len(files)

    board.start("daemon: {every: 1m, keep_runs: 10, keep_days: 0}")
    blocks, disk, *counts = use_after(100)
    later_blocks, later_disk, *later_counts = use_after(300)
    assert later_blocks - blocks < 200  # less than one small object a cycle
    assert later_disk <= 1.05 * disk
    assert later_counts == counts
    with open_store() as store:
        ids = [run.id for run in store.summaries()]
    assert ids == [*(f"run-{number}" for number in range(300, 290, -1)), "run-1"]
