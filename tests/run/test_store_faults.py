"""Whatever happens to a run or to its disk, finished results survive and the cause is named."""

import json
import multiprocessing
import random
import resource
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest
from support.runs import Spec, build_run, import_runs
from support.tiny import BRIEF, tiny_model
from support.waiting import (
    activity,
    busy_workers,
    descendants,
    is_gone,
    query_store,
    stored_windows,
    until,
)

from edge.analyse.document import analyse, summarise
from edge.store.store import open_store


@pytest.fixture
def model(tmp_path):
    return tiny_model(tmp_path / "tiny.onnx")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_sigkill_in_the_middle_of_writing_loses_no_stored_window(edge, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    raw = build_run(Spec(), rounds=1)
    summary = summarise(analyse(raw))
    with open_store() as store:
        store.insert(raw, summary)
    forks, rng = multiprocessing.get_context("fork"), random.Random(7)
    written = forks.RawValue("i", len(raw.windows))

    def write_for_ever():
        with open_store() as store:
            while True:
                store.add_window(raw.plan.id, raw.windows[-1])
                written.value += 1
                store.save_summary(summary)

    for _ in range(40):
        before = written.value
        (writer := forks.Process(target=write_for_ever, daemon=True)).start()
        until(lambda before=before: written.value > before)
        time.sleep(rng.uniform(0, 0.005))
        writer.kill()
        writer.join()
        assert query_store(edge, "PRAGMA integrity_check") == [("ok",)]
        assert stored_windows(edge) >= written.value

    with open_store(write=False) as store:
        assert all(window in raw.windows for window in store.load(raw.plan.id).windows)


def test_sigkill_at_any_moment_leaves_the_store_whole_the_lock_free_and_no_worker(edge, model):
    (edge.home / "settings.yaml").write_text("lock_wait_s: 5\n")
    started_s = time.monotonic()
    first = json.loads(edge("run", model, *BRIEF, "--json", fresh=True).stdout)
    whole_run_s = time.monotonic() - started_s
    windows = stored_windows(edge)

    for share in (0.3, 0.45, 0.6, 0.7, 0.8, 0.9):
        with edge.start("run", model, *BRIEF) as run:
            time.sleep(share * whole_run_s)
            workers = descendants(run)
            run.kill()
        until(lambda workers=workers: all(map(is_gone, workers)), limit_s=10)
        assert query_store(edge, "PRAGMA integrity_check") == [("ok",)]
        assert windows <= (windows := stored_windows(edge))

    assert edge.json("report", first["id"]) == first
    for run_id, status in query_store(
        edge, "SELECT id, status FROM runs ORDER BY seq DESC LIMIT 5"
    ):
        assert edge.json("report", run_id)["status"] == status
    edge("run", model, *BRIEF)


def test_a_stopped_worker_dies_with_its_parent(edge, model):
    edge.shorten(INTERVAL_S=0.05, BEAT_S=0.05)
    with edge.start("run", model, "--rounds", 1, "--seconds", 60) as run:
        until(lambda: stored_windows(edge))
        until(lambda: activity(edge).get("throughput_ips"))
        (worker,) = until(lambda: busy_workers(run))
        worker.suspend()
        run.kill()

    until(lambda: is_gone(worker), limit_s=10)


def test_a_disk_that_fills_up_keeps_the_earlier_runs(edge, model):
    first = edge.json("run", model, *BRIEF)
    with edge.start("run", model, "--rounds", 1000, "--seconds", 0.1) as run:
        until(lambda: stored_windows(edge) >= 4)
        # Writes past the store's present end now fail, as they do on a full disk.
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (size := _largest_part(edge), size))
        _, stderr = run.communicate()

    assert run.returncode == 1
    assert "Traceback" not in stderr
    assert "room" in stderr
    assert edge.json("report", first["id"]) == first
    assert edge.json("report")["results"][0]["images"] > 0
    edge("run", model, *BRIEF)


def _largest_part(edge):
    return max(part.stat().st_size for part in edge.home.glob("edge.sqlite*"))


@pytest.mark.parametrize("offset", [0, 100])
def test_a_damaged_store_is_kept_aside_and_never_overwritten(edge, model, offset):
    import_runs(edge, build_run())
    store = edge.home / "edge.sqlite"
    damaged = store.read_bytes()[:offset] + b"\xff" * 3000 + store.read_bytes()[offset + 3000 :]
    store.write_bytes(damaged)

    assert "damaged" in edge("report", code=1).stderr
    assert "damaged-" in edge("run", model, *BRIEF, code=1).stderr
    edge("run", model, *BRIEF)

    (kept,) = edge.home.glob("damaged-*/edge.sqlite")
    assert kept.read_bytes() == damaged


def test_a_store_from_a_newer_release_is_refused_untouched(edge, model):
    store = edge.home / "edge.sqlite"
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript("CREATE TABLE future (x); PRAGMA user_version = 99;")
    before = store.read_bytes()

    for command in (["run", model, *BRIEF], ["report"], ["history"]):
        assert "Upgrade" in edge(*command, code=1).stderr

    assert store.read_bytes() == before


def test_a_reader_stopped_mid_query_does_not_block_a_run(edge, model):
    import_runs(edge, build_run())
    with closing(sqlite3.connect(edge.home / "edge.sqlite")) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM runs").fetchone() == (1,)
        edge("run", model, *BRIEF)

    assert query_store(edge, "SELECT count(*) FROM runs") == [(2,)]


def test_the_group_can_write_the_store_whatever_the_umask(edge, model):
    edge("run", model, *BRIEF, umask=0o077)

    assert stat.S_IMODE((edge.home / "edge.sqlite").stat().st_mode) == 0o660


def test_a_read_only_disk_is_named_and_its_results_stay_readable(edge, model):
    first = edge.json("run", model, *BRIEF)

    def on_a_read_only_disk(*arguments):
        script = 'mount --bind -o ro "$EDGE_HOME" "$EDGE_HOME" && exec "$@"'
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        command = [*private, sys.executable, "-P", "-m", "edge", *map(str, arguments)]
        return subprocess.run(command, env=edge.env, capture_output=True, text=True, check=False)

    refused = on_a_read_only_disk("run", model, *BRIEF)
    assert (refused.returncode, "read-only" in refused.stderr) == (1, True), refused.stderr
    assert json.loads(on_a_read_only_disk("report", "--json").stdout) == first
    edge("run", model, *BRIEF)
