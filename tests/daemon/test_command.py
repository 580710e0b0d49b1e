"""`edge daemon` as a process, with real runs."""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from support.colours import QUICKLY, colour_model
from support.waiting import is_gone, until

from edge.bench.live import read_live
from edge.bench.lock import bench_is_busy
from edge.store.store import open_store
from edge.tui.watch import Watcher

SHORT = "rounds: 1\nseconds: 0.05\n"
ENDLESS = "rounds: 500\nseconds: 0.2\n"


@pytest.fixture
def suite(edge, home):
    edge.shorten(SETTLE_S=0.2, IDLE_INTERVAL_S=0.2, RUN_INTERVAL_S=0.1, INTERVAL_S=0.2)
    edge.shorten(FIRST_RETRY_S=0.3, GRACE_S=3.0)
    colour_model(home / "models/colours.onnx")
    (home / "suites").mkdir()
    (home / "settings.yaml").write_text("daemon: {suite: mine}")
    return lambda keys: (home / "suites/mine.yaml").write_text(
        f"targets: [models]\nthreads: [1]\n{keys}"
    )


@contextmanager
def daemon(edge, *arguments):
    """Yields the process, and a function that returns its log so far."""
    path = edge.home.parent / "daemon.log"
    with path.open("w") as log:
        status = os.fstat(log.fileno())
        edge.env["JOURNAL_STREAM"] = f"{status.st_dev}:{status.st_ino}"
        with edge.start("daemon", *arguments, stderr=log) as process:
            try:
                yield process, path.read_text
            finally:
                process.kill()
                print(path.read_text())  # pytest shows it if the test fails
    assert "Traceback" not in path.read_text()


def stored():
    with open_store(write=False) as store:
        return [store.load(run.id) for run in store.summaries()]


def is_measuring():
    live = read_live()
    return live and live.activity and live.activity.round >= 2


def test_a_run_is_stored_and_published_and_a_restart_does_not_repeat_it(edge, suite, notifications):
    suite(SHORT)
    with daemon(edge) as (process, log):
        assert until(notifications)[0] == "READY=1"
        until(lambda: "<6>stored daemon-mine" in log())
        assert "numpy" not in Path(f"/proc/{process.pid}/maps").read_text()
        assert "another edge daemon" in edge("daemon", code=1).stderr
        notifications()
        process.terminate()
        assert process.wait(60) == 0
    assert "STOPPING=1" in notifications()
    assert read_live() is None
    report = json.loads((edge.home / "reports/daemon-mine.json").read_text())
    assert [row["model"] for row in report["results"]] == ["colours"]
    assert 'series="daemon-mine"' in (edge.home / "metrics/edge_runs.prom").read_text()

    with daemon(edge):
        until(lambda: (live := read_live()) and "model file changes" in (live.message or ""))
    assert [(run.plan.origin, run.status) for run in stored()] == [("daemon", "complete")]


def test_it_gives_way_to_a_person_and_resumes_and_sigterm_keeps_the_windows(edge, suite):
    suite(ENDLESS)
    with daemon(edge) as (process, log):
        until(is_measuring)
        edge("run", "models", *QUICKLY)
        until(lambda: "gave way" in log() and is_measuring())
        process.terminate()
        assert process.wait(60) == 0
    assert [(run.plan.origin, run.status, bool(run.windows)) for run in stored()] == [
        ("daemon", "interrupted", True),
        ("user", "complete", True),
        ("daemon", "interrupted", True),
    ]


def test_sigkill_leaves_no_process_behind_and_the_bench_free(edge, suite):
    suite(ENDLESS)
    with daemon(edge) as (process, _):
        until(is_measuring)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert descendants
    until(lambda: all(map(is_gone, descendants)) and not bench_is_busy(), limit_s=30)
    assert stored()[0].windows


def test_runs_follow_the_accepted_settings_not_the_file(edge, suite, tmp_path):
    suite(SHORT)
    config = tmp_path / "other.yaml"
    config.write_text("daemon: {suite: mine}\nboard: pi4")
    (edge.home / "settings.yaml").write_text("not: [settings")
    with daemon(edge, "--config", config) as (process, log):
        until(lambda: "started" in log())
        config.write_text("daemon: {evry: 1h}")
        process.send_signal(signal.SIGHUP)
        until(lambda: "stored daemon-mine" in log())
        assert "<3>keeping the old settings" in log()
    assert stored()[0].plan.profile.name == "pi4"


def test_a_camera_that_is_unplugged_is_named_and_used_once_it_is_back(edge, suite, tmp_path):
    unplugged = tmp_path / "unplugged"
    unplugged.touch()
    edge.use_double("camera", FAKE_CAMERA_UNPLUGGED=unplugged)
    suite(SHORT + "source: camera")
    with daemon(edge) as (_, log):
        until(lambda: "no camera" in log())
        unplugged.unlink()
        until(lambda: "stored daemon-mine" in log())
    assert [(run.plan.frames, run.status) for run in stored()] == [("camera", "complete")]


def test_sigterm_ends_it_while_the_camera_hangs(edge, suite):
    edge.use_double(
        "camera", FAKE_CAMERA_STALL_AFTER=30, FAKE_CAMERA_STOP_HANGS=1, FAKE_CAMERA_WAIT_SCALE=100
    )
    edge.shorten(BEAT_S=0.1)
    suite("source: camera\nfps: [30]\nrounds: 1\nseconds: 1.5")

    watcher = Watcher()

    def stream_has_stalled():
        live = read_live()
        if not (live and live.activity and "fps" in live.activity.subject):
            return False
        return live.activity.throughput_ips and watcher.look().stalled_s > 1

    with daemon(edge) as (process, _):
        until(stream_has_stalled)
        process.terminate()
        assert process.wait(45) == 0  # the unit's TimeoutStopSec
    assert [window.variant for window in stored()[0].windows if window.work] == [0]


@pytest.mark.parametrize("every", ["0s", "0", "-1h", "soon"])
def test_an_interval_that_is_no_time_is_refused(edge, every):
    (edge.home / "settings.yaml").write_text(f"daemon: {{every: {every}}}")
    assert "above zero" in edge("daemon", code=2).stderr
