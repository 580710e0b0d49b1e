"""The shipped unit under a real systemd, with libcamera's vimc and the kernel's i2c-stub.

The tests share one guest, and run in this order: the last one uninstalls.
"""

import json
import re

import pytest
from system import images
from system.boards import MEASURED, Guest

SOURCE = "/home/alice/edge-profiler"
SETTINGS = "/etc/edge/settings.yaml"
STORE = "/var/lib/edge/edge.sqlite"
BUS = "/sys/bus/i2c/devices/i2c-1"

BRIEF = {"targets": ["/srv/models/resnet.tflite"], "source": "pattern"}
SUITES = {
    "both": {"targets": ["/srv/models"]},
    "stream": BRIEF | {"source": "camera", "fps": 2},
    "brief": BRIEF,
    "nightly": BRIEF,
    "long": BRIEF | {"rounds": 100},
}


@pytest.fixture(scope="module")
def board(tmp_path_factory, data, tiny):
    folder, root = tmp_path_factory.mktemp("guest"), images.base_root("trixie")
    with Guest(folder, images.ssh_key(), root, images.guest_disk()) as board:
        board.write("/srv/models/tiny.onnx", tiny)
        resnet = data / "models/mlperf-tiny/resnet8_int8.tflite"
        board.write("/srv/models/resnet.tflite", resnet.read_bytes())
        for name, keys in SUITES.items():
            suite = {"rounds": 1, "seconds": 1, "threads": 1} | keys
            board.write(f"/etc/edge/suites/{name}.yaml", json.dumps(suite))
        board.write(SETTINGS, "daemon: {suite: both}")
        board.install("--ina219 0.01 --nightly 02:30 --user alice --user bob")
        yield board


@pytest.fixture(autouse=True)
def journal_on_failure(board):
    yield
    print(board("journalctl --no-pager -n 40 -t edge -t edge-nightly -t edge-profiler -t systemd"))


def journal(board, tag="edge"):
    return board(f"journalctl --quiet --boot --output cat --identifier {tag}")


def unit(board, name):
    return board(f"systemctl show edge --value --property {name}")


def live(board):
    return json.loads(board("cat /run/edge/live.json", code=None) or "{}")


def use_suite(board, name):
    board(f"sed -i 's/suite: [a-z]*/suite: {name}/' {SETTINGS} && systemctl reload edge")


def daemons_report(board, suite):
    board.wait_for(lambda: re.search(f"stored daemon-{suite}|failed", journal(board)), "its run")
    document = json.loads(board(f"cat /var/lib/edge/reports/daemon-{suite}.json", user="bob"))
    assert document["frames"] == "camera"
    assert (document["power"]["source"], document["power"]["basis"]) == ("ina219", "measured")
    for row in document["results"]:
        assert row["images"] and row["power_w"], row["problems"]
        assert row["power_w"]["value"] == pytest.approx(7.0, rel=0.005)
    return document


def wait_until_idle(board):
    board.wait_for(lambda: "changes" in unit(board, "StatusText"), "the daemon to rest")


def test_the_unit_is_enabled_unprivileged_and_hardened(board):
    assert (unit(board, "ActiveState"), unit(board, "UnitFileState")) == ("active", "enabled")
    assert board(f"ps -o user= {unit(board, 'MainPID')}") == "edge"
    assert board("systemd-analyze verify edge.service 2>&1") == ""
    rating = board("systemd-analyze security edge.service | tail -n1")
    assert float(re.search(r"\d+\.\d", rating)[0]) <= 2.5, rating


def test_the_daemon_measures_both_runtimes_on_the_camera_with_the_sensor(board):
    rows = daemons_report(board, "both")["results"]
    assert sorted(row["runtime"] for row in rows) == ["litert", "onnxruntime"]
    assert 'basis="measured"' in board("runuser -u nobody cat /var/lib/edge/metrics/*.prom")

    numpy = "-c 'import numpy; print(numpy.__file__)'"
    assert board(f"/opt/edge/current/bin/python {numpy}") == board(f"python3 {numpy}")


def set_registers(board, values):
    for register, value in values.items():
        board(f"i2cset -f -y 1 0x40 {register} {(value & 0xFF) << 8 | value >> 8} w")


def daemons_reading(board, source):
    """The first reading that the daemon takes from now on."""
    now_s = float(board("cut -d' ' -f1 /proc/uptime"))

    def fresh():
        state = live(board)
        is_new = state.get("time_s", 0) > now_s + 1 and state["power_w"]
        return is_new and state["meter"]["source"] == source and state["power_w"]

    return board.wait_for(fresh, f"a reading from {source}")


def test_our_driver_agrees_with_the_kernels_and_gives_way_to_it(board):
    wait_until_idle(board)
    board("systemctl stop ina219")
    # Shunt and bus registers: 5 V; with the overflow flag; 12 V.
    cases = [{1: 1200, 2: 0x2712}, {1: 2500, 2: 0x27DB}, {1: 300, 2: 0x5DC2}]
    ours_w = []
    for case in cases:
        set_registers(board, case)
        ours_w.append(daemons_reading(board, "ina219"))

    try:
        board(f"modprobe ina2xx && echo ina219 0x40 > {BUS}/new_device")
        hwmon = f"{BUS}/1-0040/hwmon/hwmon*"
        for case, power_w in zip(cases, ours_w, strict=True):
            set_registers(board, case)
            shunt_mv, bus_mv = map(int, board(f"cat {hwmon}/in[01]_input").split())
            assert power_w == pytest.approx(shunt_mv / 1000 / 0.01 * bus_mv / 1000)

        set_registers(board, {3: 321})
        kernels_w = int(board(f"cat {hwmon}/power1_input")) / 1e6
        assert daemons_reading(board, "hwmon") == pytest.approx(kernels_w)
    finally:
        board(f"echo 0x40 > {BUS}/delete_device; systemctl start ina219")
    assert daemons_reading(board, "ina219") == pytest.approx(5.0, rel=0.005)


def test_a_reload_refuses_bad_settings_and_takes_good_ones(board):
    pid = unit(board, "MainPID")
    use_suite(board, "missing")
    board.wait_for(lambda: "keeping the old settings" in journal(board), "the refusal")
    use_suite(board, "long")
    board.wait_for(lambda: "starting daemon-long" in journal(board), "the new suite")
    assert unit(board, "MainPID") == pid


def test_two_users_and_top_beside_the_daemon(board):
    board("tmux new-session -d -x 100 -y 30 edge top", user="bob")
    board.wait_for(lambda: live(board).get("name") == "daemon-long", "the daemon's run")
    runs = [board.start(f"edge run brief --name by-{user}", user) for user in ("alice", "bob")]

    def screen():
        return board("runuser -u bob -- tmux capture-pane -p")

    board.wait_for(lambda: "by-alice" in screen(), "edge top to show alice's run")
    for run in runs:
        stdout, stderr = run.communicate(timeout=900)
        assert run.returncode in MEASURED and "measured" in stdout, stdout + stderr
    assert "gave way to another run" in journal(board)
    board.wait_for(lambda: live(board).get("name") == "daemon-long", "the daemon to resume")
    assert unit(board, "NRestarts") == "0"
    board("tmux send-keys q", user="bob")


def test_a_stop_in_the_middle_of_a_run_is_clean(board):
    use_suite(board, "both")
    board("systemctl stop edge")
    assert unit(board, "Result") == "success"
    assert not board.succeeds("pgrep -u edge")
    board("systemctl start edge")


def test_a_failed_upgrade_brings_the_old_service_back(board):
    shipped = board("cat /etc/systemd/system/edge.service")
    board(f"sed -i.good 's/edge daemon/edge no-such-command/' {SOURCE}/systemd/edge.service")
    assert "is unchanged" in board.install("--every 1h", code=1).stderr
    board(f"mv {SOURCE}/systemd/edge.service.good {SOURCE}/systemd/edge.service")

    assert board("cat /etc/systemd/system/edge.service") == shipped
    assert "every" not in board(f"cat {SETTINGS}")
    assert unit(board, "ActiveState") == "active"


def test_a_reinstall_leaves_the_service_running(board):
    pid = unit(board, "MainPID")
    assert "Nothing to change." in board.install().stdout
    assert unit(board, "MainPID") == pid


def test_cron_fires_the_nightly_check(board):
    board("date --set 'tomorrow 02:29:50' && systemctl restart cron")
    board.wait_for(lambda: journal(board, "edge-profiler"), "the verdict to reach the journal")
    metric = 'edge_check_exit_code{series="nightly"}'
    board.wait_for(
        lambda: metric in board("cat /var/lib/edge/metrics/*.prom"), "the verdict's metric"
    )
    (nightly,) = [run for run in board.json("edge history") if run["name"] == "nightly"]
    assert nightly["check"]["exit_code"] in MEASURED
    assert nightly["power"]["basis"] == "measured"
    if nightly["check"]["exit_code"] == 0:
        assert journal(board, "edge-nightly") == ""


def test_the_watchdog_restarts_a_hung_daemon(board):
    wait_until_idle(board)
    lock = board("stat -c %i /run/edge/bench.lock")
    impatient = "/run/systemd/system/edge.service.d/impatient.conf"
    board.write(impatient, "[Service]\nWatchdogSec=15s\nRestartSec=0")
    board("systemctl daemon-reload && systemctl restart edge")
    pid = unit(board, "MainPID")
    board(f"sleep 20 && kill -STOP {pid}")  # fed, it outlives the limit

    board.wait_for(lambda: unit(board, "NRestarts") == "1", "the restart")
    board.wait_for(lambda: unit(board, "ActiveState") == "active", "the new daemon")
    assert "Watchdog timeout" in journal(board, "systemd")
    assert board("stat -c %i /run/edge/bench.lock") == lock


# A run writes once a window, so a cut would seldom land in a write. This writes without a pause.
WRITER = """
import itertools
from msgspec.structs import replace
from edge.analyse.document import analyse, summarise
from edge.report.publish import publish_metrics
from edge.store.store import open_store

with open_store() as store:
    run = store.load(store.find("nightly"))
    summary = summarise(analyse(run))
    for number in itertools.count():
        id = f"cut{number}"
        store.insert(replace(run, plan=replace(run.plan, id=id)), replace(summary, id=id))
        print(id, flush=True)
        publish_metrics()
"""


def test_a_power_cut_during_writes_loses_no_finished_run(board):
    earlier = {run["id"] for run in board.json("edge history")}
    board.write("/srv/writer.py", WRITER)
    board("sync /srv/writer.py")
    with board.start("/opt/edge/current/bin/python /srv/writer.py", "bob") as writer:
        saved = {writer.stdout.readline().strip() for _ in range(20)}
        assert len(saved) == 20, writer.stderr.read()
        board.stop()
    board.power_on()

    assert unit(board, "ActiveState") == "active"
    assert board(f"sqlite3 {STORE} 'PRAGMA integrity_check'", user="alice") == "ok"
    assert set(board(f"sqlite3 {STORE} 'SELECT id FROM runs'", user="alice").split()) >= (
        earlier | saved
    )
    assert "edge_check_exit_code" in board("cat /var/lib/edge/metrics/edge_runs.prom")
    # The sensor and the camera must be in reach after a boot too, not only after an install.
    use_suite(board, "stream")
    assert {row["fps"] for row in daemons_report(board, "stream")["results"]} == {None, 2}


def test_uninstall_removes_the_program_and_keeps_the_results(board):
    count = f"sqlite3 {STORE} 'SELECT count(*) FROM runs'"
    runs = int(board(count, user="alice"))
    board.install("--uninstall")

    assert unit(board, "LoadState") == "not-found"
    assert not board.succeeds("pgrep -u edge")
    left = "/opt/edge /usr/local/bin/edge /etc/cron.d/edge /etc/systemd/system/*/edge.service"
    assert board(f"ls -d {left} /var/lib/edge/metrics/*.prom", code=None) == ""
    assert int(board(count, user="alice")) >= runs > 0
    assert "ina219" in board(f"cat {SETTINGS}")
