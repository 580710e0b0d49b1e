import os
import socket
import subprocess
import urllib.request
from datetime import datetime

import pytest
from msgspec.structs import replace
from support.programs import program
from support.reports import AWKWARD, check_metrics, samples
from support.runs import Spec, build_run, import_runs
from support.tiny import tiny_model

from edge.analyse.document import analyse, summarise
from edge.records.board import Health, Meter
from edge.records.live import LiveState
from edge.records.results import Check
from edge.report import publish
from edge.report.prometheus import board_metrics
from edge.store.store import open_store

SENSOR = Meter(source="ina219", basis="measured", covers="the input")
ESTIMATE = Meter(source="estimate", basis="estimated", covers="the input")


def state(**fields):
    usual = {"writer": "daemon", "pid": 1, "user": "edge", "time_s": 0.0, "interval_s": 1.0}
    return LiveState(**usual | fields)


def values(text, name):
    return [value for _, value in samples(text, name)]


@pytest.fixture
def store_run(edge, monkeypatch):
    """Stores a run as this board's own, and returns the textfile that follows."""
    monkeypatch.setenv("EDGE_HOME", str(edge.home))

    def store_run(raw, exit_code=None):
        check = None if exit_code is None else Check(exit_code=exit_code, headline="judged")
        with open_store() as store:
            store.insert(raw, replace(summarise(analyse(raw)), check=check))
        publish.publish_metrics()
        return (edge.home / "metrics" / publish.RUNS_FILE).read_text()

    return store_run


def test_figures_are_in_base_units_and_spoiled_ones_are_withheld(edge):
    specs = Spec(ips=100, power_w=5, memory_mb=60, accuracy=0.9), Spec(name="hot", throttled=True)
    import_runs(edge, build_run(*specs, Spec(name="dead", failure="it crashed")))
    text = edge("report", "--format", "prom").stdout
    ((labels, joules),) = samples(text, "edge_variant_image_energy_joules")
    assert (labels["basis"], labels["pace"]) == ("measured", "peak")
    assert joules == pytest.approx(0.05, rel=1e-3)
    assert values(text, "edge_variant_latency_seconds")[0] == pytest.approx(0.01)
    assert values(text, "edge_variant_peak_memory_bytes") == [60e6]
    assert values(text, "edge_variant_cpu_cores") == pytest.approx([4])
    assert values(text, "edge_variant_accuracy_ratio") == [0.9]
    assert values(text, "edge_variant_ok") == [1, 0, 0]
    assert values(text, "edge_run_variants") == [1, 1, 1]
    check_metrics(text)


def test_a_regression_stands_until_a_night_clears_it(store_run):
    nights = [(0, 0, 0), (3, 3, 1), (4, 4, 1), (None, 4, 1), (1, 1, 1), (0, 0, 0)]
    for verdict, exit_code, is_regression in nights:
        text = store_run(build_run(), verdict)
        assert values(text, "edge_check_exit_code") == [exit_code]
        assert values(text, "edge_check_regression") == [is_regression]


def test_only_this_boards_finished_runs_make_a_series_fresh(store_run):
    night = build_run()
    store_run(night, 0)
    store_run(build_run(status="interrupted"))
    text = store_run(build_run(origin="import"), 0)
    started_s = datetime.fromisoformat(night.plan.started).timestamp()
    assert values(text, "edge_run_timestamp_seconds") == [started_s]
    assert values(text, "edge_check_timestamp_seconds") == [started_s]


def test_unchecked_runs_never_push_a_verdict_out(store_run):
    store_run(build_run(rounds=1), 3)
    for _ in range(40):
        text = store_run(build_run(rounds=1))
    assert values(text, "edge_check_regression") == [1]


def test_a_damaged_old_run_stops_no_report(edge, store_run):
    store_run(old := build_run(), 0)
    with open_store() as store, store.connection:
        store.connection.execute("UPDATE runs SET summary = x'c1' WHERE id = ?", (old.plan.id,))
    assert values(store_run(build_run(), 3), "edge_check_exit_code") == [3]
    edge("report", "--format", "md")


def test_old_series_go_but_checked_ones_and_a_users_files_stay(edge, store_run):
    reports = edge.home / "reports"
    for name, verdict in (("nightly", 3), ("../old one", None)):
        store_run(raw := build_run(name=name), verdict)
        publish.publish(analyse(raw))
    (reports / "mine.html").write_text("kept")
    assert len(list(reports.iterdir())) == 9
    for number in range(publish.UNCHECKED_SERIES_KEPT):
        text = store_run(build_run(name=f"trial {number}", rounds=1))
    assert len(values(text, "edge_run_timestamp_seconds")) == publish.UNCHECKED_SERIES_KEPT + 1
    kept = {"mine.html", "nightly.json", "nightly.csv", "nightly.md", "nightly.html"}
    assert {path.name for path in reports.iterdir()} == kept


def test_a_checked_run_publishes_in_silence(edge, tmp_path):
    edge.use_double("journal", FAKE_JOURNAL=tmp_path / "journal")
    flags = ["--name", "nightly", "--check", "--quiet", "--rounds", 1, "--seconds", 0.2]
    result = edge("run", tiny_model(tmp_path / "tiny.onnx"), *flags, umask=0o077)
    assert result.stdout + result.stderr == ""
    textfile = edge.home / "metrics" / publish.RUNS_FILE
    assert values(textfile.read_text(), "edge_check_exit_code") == [0]
    assert textfile.stat().st_mode & 0o004 and textfile.parent.stat().st_mode & 0o005 == 0o005
    assert (edge.home / "reports/nightly.html").read_text() == edge("report", "-f", "html").stdout


@pytest.mark.parametrize(
    ("fields", "sensor_up"),
    [
        ({"meter": SENSOR, "power_w": 4.0}, [1]),
        ({"meter": SENSOR}, [0]),
        ({}, [0]),
        ({"writer": "run"}, []),
        ({"meter": ESTIMATE, "power_w": 4.0}, []),
    ],
)
def test_a_sensor_is_down_when_it_owes_a_reading(fields, sensor_up):
    text = board_metrics(state(**fields))
    assert values(text, "edge_board_sensor_up") == sensor_up
    assert values(text, "edge_board_power_watts") == [4.0] * ("power_w" in fields)


def test_throttling_now_is_apart_from_throttling_since_boot():
    text = board_metrics(state(health=Health(0.0, 81.5, 1500.0, 0x50004)))
    for name, causes in (("", ["throttling"]), ("_since_boot", ["undervoltage", "throttling"])):
        found = samples(text, f"edge_board_throttled{name}")
        assert [labels["cause"] for labels, value in found if value] == causes
    assert values(text, "edge_board_clock_hertz") == [1.5e9]
    check_metrics(text)


def test_node_exporter_serves_both_files(edge, store_run):
    exporter = program("prometheus-node-exporter")
    store_run(build_run(Spec(name=AWKWARD), Spec(fps=5.0), Spec(), name=AWKWARD), 3)
    store_run(build_run(source="estimate"))
    publish.publish_board(state(meter=SENSOR, power_w=4.0, health=Health(0.0, 50.0, 2400.0, 0)))
    flags = ["--collector.disable-defaults", "--collector.textfile", "--web.systemd-socket"]
    flags.append(f"--collector.textfile.directory={edge.home / 'metrics'}")
    # It is handed a listening socket, as systemd would, so no port is guessed or waited for.
    script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0'
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(
            ["sh", "-c", script, "sh", exporter, *flags],
            stdin=listener,
            stderr=subprocess.PIPE,
            env={"PATH": os.environ["PATH"]},
        ) as process,
    ):
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/metrics"
            text = direct.open(url, timeout=60).read().decode()
        finally:
            process.kill()
        assert b"level=error" not in process.stderr.read().lower()
    assert values(text, "node_textfile_scrape_error") == [0]
    assert samples(text, "edge_check_regression") == [({"series": AWKWARD}, 1)]
    assert len(values(text, "edge_variant_image_energy_joules")) == 4
    assert values(text, "edge_board_sensor_up") == [1]
