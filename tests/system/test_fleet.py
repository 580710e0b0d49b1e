"""deploy/, with the real Ansible, node_exporter and Prometheus."""

import json
import os
import re
import shlex
import subprocess
import time

import yaml
from msgspec.structs import replace
from support.runs import build_run
from system import images
from system.boards import BRIEF, free_port, wait_for

from edge.analyse.document import analyse, summarise
from edge.records.results import Check
from edge.report.prometheus import series_metrics

DEPLOY = images.CHECKOUT / "deploy"


def play(folder, boards, *arguments, **host_variables):
    """Run the playbook in `folder`. Returns its output, and each host's counts from the recap."""
    hosts = {
        name: {"ansible_ssh_common_args": shlex.join(board.ssh_arguments)} if board else {}
        for name, board in boards.items()
    }
    for name, variables in host_variables.items():
        hosts[name] |= variables
    common = {"ansible_user": "alice", "ansible_python_interpreter": "/usr/bin/python3"}
    (folder / "boards.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts, "vars": common}}))
    environment = os.environ | {
        "PWD": str(folder),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_HOME": str(folder),
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_SSH_CONTROL_PATH": f"{folder}/%%n",  # the boards share one address
    }
    command = ["ansible-playbook", "-i", "boards.yml", DEPLOY / "fleet.yml", *arguments]
    result = subprocess.run(
        command, cwd=folder, env=environment, input="", capture_output=True, text=True
    )
    print(result.stdout, result.stderr)
    recap = re.findall(r"^(\S+) +: (ok=.*)", result.stdout, re.MULTILINE)
    counts = {host: dict(re.findall(r"(\w+)=(\d+)", line)) for host, line in recap}
    return result.stdout, counts


def test_the_playbook_measures_all_boards_together_though_one_is_dead(
    new_board, tmp_path, tiny, edge
):
    (tmp_path / "my models/tiny").mkdir(parents=True)
    (tmp_path / "my models/tiny/tiny.onnx").write_bytes(tiny)
    (tmp_path / "my models/tiny/model.yaml").write_text("name: tiny")
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites/fleet.yaml").write_text(
        "{targets: [models], rounds: 1, seconds: 20, threads: 1, fps: 1}"
    )
    boards = {"dead": None} | {name: new_board(name) for name in ("one", "two", "unwired")}
    variables = {"edge_models": "my models", "edge_suites": "suites", "edge_run": "fleet"}
    hosts = {
        "dead": {"ansible_host": "127.0.0.1", "ansible_port": free_port()},
        "two": {"edge_install": "--nightly 02:30"},
        "unwired": {"edge_install": "--ina219 0.01"},
    }

    output, counts = play(tmp_path, boards, "--forks=2", "-e", json.dumps(variables), **hosts)

    assert (counts["dead"]["unreachable"], counts["unwired"]["failed"]) == ("1", "1")
    assert "/dev/i2c-1 is missing" in output
    assert boards["two"].succeeds("test -f /etc/cron.d/edge")
    files = sorted((tmp_path / "results").iterdir())
    assert [file.name for file in files] == ["one.json", "two.json"]
    edge("import", *files)
    assert {run["machine"]["hostname"] for run in edge.json("history")} == {"one", "two"}
    # The containers share this machine's clock.
    one, two = (json.loads(file.read_text())["raw"]["windows"] for file in files)
    assert one[0]["start_s"] < two[-1]["end_s"] and two[0]["start_s"] < one[-1]["end_s"]

    again = ["--limit=two", "--skip-tags=run", "-e", json.dumps(variables)]
    _, counts = play(tmp_path, boards, *again, **hosts)
    assert (counts["two"]["changed"], counts["two"]["failed"]) == ("0", "0")


PROMETHEUS = {
    "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
    "rule_files": ["alerts.yml"],
    "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": ["127.0.0.1:9100"]}]}],
}


def checked(name, exit_code, **fields):
    summary = summarise(analyse(build_run(name=name, **fields)))
    return [replace(summary, check=Check(exit_code=exit_code, headline=""))]


def test_prometheus_is_quiet_about_a_healthy_board_and_alerts_on_a_sick_one(board, tmp_path, tiny):
    _, counts = play(tmp_path, {"board": board}, "--tags=install", "-e", "edge_node_exporter=true")
    assert counts["board"]["failed"] == "0"
    board.write("/srv/tiny.onnx", tiny)
    board.write(
        "/etc/edge/suites/brief.yaml", "{targets: [/srv/tiny.onnx], rounds: 1, seconds: 0.1}"
    )
    board.write("/etc/edge/settings.yaml", "daemon: {suite: brief}")
    board.write("/srv/prometheus.yml", yaml.safe_dump(PROMETHEUS))
    board.write("/srv/alerts.yml", (DEPLOY / "alerts.yml").read_text())

    def start(user, command):
        setpriv = f"setpriv --reuid {user} --regid {user} --init-groups"
        return board(f"cd /tmp; {setpriv} {command} &>/dev/null & echo $!")

    def query(expression):
        found = board(
            f"promtool query instant -o json http://127.0.0.1:9090 '{expression}'", code=None
        )
        return [sample["metric"] for sample in json.loads(found or "[]")]

    board.run(f"edge run /srv/tiny.onnx {BRIEF} --name nightly --check", "alice", code=(0, 4))
    daemon = start("edge", "edge daemon")
    start(
        "prometheus", "prometheus-node-exporter --collector.disable-defaults --collector.textfile"
    )
    start("prometheus", "prometheus --config.file /srv/prometheus.yml")
    wait_for(lambda: query("edge_board_timestamp_seconds"), "the daemon's metrics", 180)
    wait_for(lambda: query('edge_variant_ok{series="daemon-brief"}'), "its run's metrics", 180)
    assert query('edge_check_exit_code{series="nightly"}')
    assert query("node_textfile_scrape_error == 0")
    assert query('ALERTS{alertname!="EdgeNoVerdict"}') == []  # this machine may be busy

    board(f"kill {daemon}; while test -e /proc/{daemon}; do sleep 0.1; done")
    board.write(
        "/etc/edge/settings.yaml",
        "{sensor: {source: ina219, shunt_ohms: 0.1}, daemon: {suite: brief}}",
    )
    board.run("install /dev/stdin /usr/bin/vcgencmd", input="#!/bin/sh\necho throttled=0x50005")
    start("edge", "edge daemon")
    two_days_ago = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 2 * 86400))
    series = [checked("nightly", 3, started=two_days_ago), checked("a", 1), checked("b", 4)]
    board.write("/var/lib/edge/metrics/edge_runs.prom", series_metrics(series))

    expected = {
        "Regression",
        "NightlyStale",
        "CheckFailed",
        "NoVerdict",
        "Throttled",
        "SensorFailed",
    }

    def alerts():
        return {alert["alertname"].removeprefix("Edge") for alert in query("ALERTS")}

    wait_for(lambda: alerts() == expected, "the alerts", 180)


def test_the_alerts_wait_as_long_as_they_should(board):
    board.write("/srv/alerts.yml", (DEPLOY / "alerts.yml").read_text())
    board.write("/srv/timing.yml", (images.RIG.parent / "alert_timing.yml").read_text())
    board("promtool test rules /srv/timing.yml")
