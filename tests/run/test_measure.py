"""`edge measure`, on real commands."""

import shlex
import signal
import sys

import psutil
import pytest
from support.board import ina219_joules, wire_ina219
from support.reports import Html, csv_rows, samples
from support.waiting import is_gone, until

ONCE = ("--rounds", 1, "--seconds", 0.1)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def burn(cpu_s):
    return python(f"import time\nwhile time.process_time() < {cpu_s}: pass")


def cpu_s(row):
    return row["cpu_percent"] / 100 * row["seconds"]["value"]


def sleepers(seconds):
    processes = psutil.process_iter(["cmdline"])
    return [it for it in processes if it.info["cmdline"] == ["sleep", seconds] and not is_gone(it)]


@pytest.mark.parametrize("seconds", [0.02, 1.1])
def test_joules_are_the_boards_watts_over_one_execution(edge, seconds):
    wire_ina219(edge, watts=5, ripple_w=1)
    document = edge.json("measure", f"sleep {seconds}", "--rounds", 1)
    (row,) = document["commands"]
    assert (row["status"], row["basis"]) == ("ok", "measured")
    assert row["seconds"]["value"] >= seconds
    (window,) = [each for each in document["raw"]["windows"] if each["work"]]
    true_j = ina219_joules(window["start_s"], window["end_s"], 5, 1)
    true_w = true_j / (window["end_s"] - window["start_s"])
    assert row["energy_j"]["value"] == pytest.approx(true_w * row["seconds"]["value"], rel=0.02)
    assert 5.5 < row["peak_power_w"] <= 6.01
    assert (row["executions"] > 1) == (seconds < 1)


@pytest.mark.parametrize(
    "shape",
    ["{0} | {0}", "sh -c {1} & {0}; wait", "{0}; setsid {0} &", "{0}; (sleep 0.4; {0}) &"],
)
def test_the_cpu_of_every_descendant_counts(edge, shape):
    command = shape.format(burn(0.2), shlex.quote(burn(0.2)))
    (row,) = edge.json("measure", command, *ONCE)["commands"]
    assert cpu_s(row) == pytest.approx(0.42, abs=0.05)


def test_memory_is_the_commands_own_and_sums_over_its_processes(edge):
    holder = python("import time; block = b'x' * 50_000_000; time.sleep(0.8)")
    rows = edge.json("measure", "true", holder, f"{holder} | {holder}", *ONCE)["commands"]
    least, one, two = (row["peak_rss_mb"] for row in rows)
    assert least < 5
    assert 50 < one < 65
    assert 100 < two < 125


def test_commands_are_compared_round_by_round(edge):
    rows = edge.json("measure", "sleep 0.4", "sleep 0.2", "--rounds", 2, "--seconds", 0.1)
    slow, quick = rows["commands"]
    assert slow["times_cheapest"]["value"] == pytest.approx(2, rel=0.15)
    assert slow["times_cheapest"]["low"] < slow["times_cheapest"]["value"]
    assert quick["status"] == "ok"


def test_much_output_is_discarded_after_the_trial(edge, tmp_path):
    log = tmp_path / "log"
    command = f"seq 1000000; test -p /dev/stdout && echo read >>{log} || echo discarded >>{log}"
    edge("measure", command, "--rounds", 2, "--seconds", 0.1)
    first, *rest = log.read_text().split()
    assert (first, set(rest)) == ("read", {"discarded"})


def test_a_command_starts_with_no_input_and_can_be_interrupted(edge):
    rows = edge.json("measure", "kill -INT $$", "cat", *ONCE, code=1)["commands"]
    assert [row["status"] for row in rows] == ["failed", "ok"]


def test_words_after_two_dashes_reach_the_program_as_they_are(edge, tmp_path):
    path = tmp_path / "a b; $HOME --json"
    edge("measure", *ONCE, "--", "touch", path)
    assert path.exists()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("seq 100000; echo broken >&2; exit 7", "exited with 7. Its last output: 99997 | "),
        ("kill -SEGV $$", "Segmentation fault"),
        ("no-such-program --flag", "not found"),
    ],
)
def test_a_command_that_fails_is_a_failed_row_beside_the_others(edge, command, said):
    failed, sound = edge.json("measure", command, "true", *ONCE, code=1)["commands"]
    assert (failed["status"], failed["energy_j"], sound["status"]) == ("failed", None, "ok")
    assert said in failed["problems"][0]


@pytest.mark.parametrize("arguments", [[], [""], ["true", " "], ["true"] * 101])
def test_no_command_or_too_many_is_bad_input(edge, arguments):
    assert "1 to 100 commands" in edge("measure", *arguments, code=2).stderr


def test_a_command_that_hangs_fails_at_the_limit(edge):
    edge.shorten(LONGEST_S=0.3)
    (row,) = edge.json("measure", "sleep 903", code=1)["commands"]
    assert "the limit of one execution" in row["problems"][0]
    assert not sleepers("903")


def test_a_process_left_in_the_background_is_ended(edge):
    (row,) = edge.json("measure", "setsid sleep 901.1 &", *ONCE)["commands"]
    assert row["seconds"]["value"] < 1
    assert "left processes running" in row["notes"][0]
    assert not sleepers("901.1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process(edge, number):
    seconds = f"902.{number}"
    command = f"trap '' INT TERM; setsid sleep {seconds} & sleep {seconds}"
    with edge.start("measure", command) as process:
        until(lambda: len(sleepers(seconds)) == 2)
        process.send_signal(number)
        process.communicate(timeout=30)
    until(lambda: not sleepers(seconds), limit_s=10)


def test_a_check_catches_a_program_that_got_slower(edge, tmp_path):
    script = tmp_path / "wake.sh"
    night = ("measure", f"sh {script}", "--check", "--rounds", 4, "--seconds", 0.1)
    script.write_text("sleep 0.1")
    edge(*night)
    script.write_text("sleep 0.4")
    assert "regression" in edge(*night, code=3).stdout


def test_every_report_shows_a_command_as_text(edge, tmp_path):
    command = "echo '<b>=1' >/dev/null"
    run = edge.json("measure", command, "--name", "wake", *ONCE)
    joules = run["commands"][0]["energy_j"]["value"]

    def report(format):
        return edge("report", run["id"], "--format", format).stdout

    (line,) = csv_rows(report("csv"))
    assert (line["command"], float(line["energy_j"])) == (command, pytest.approx(joules, rel=1e-3))
    assert command in " ".join(Html(report("html")).texts)
    outside_code = report("md").replace(f"`{command}`", "").replace(r"\<", "")
    assert "<b>=1" not in report("html") + outside_code
    labels = {"series": "wake", "command": command, "basis": "estimated"}
    assert samples(report("prom"), "edge_command_energy_joules") == [(labels, joules)]
    assert "edge_variant" not in report("prom")
    assert "wake" in edge("history").stdout
    assert "echo" in edge("top", "--once").stdout
    assert "img" not in edge("report", run["id"]).stdout


def test_a_suite_cannot_hold_a_command(edge, tmp_path):
    suite, proof = tmp_path / "suite.yaml", tmp_path / "proof"
    suite.write_text(f"targets: [starter]\ncommands: ['touch {proof}']")
    assert "commands" in edge("run", suite, code=2).stderr
    assert not proof.exists()
