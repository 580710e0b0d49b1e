"""A night that cannot run is a failed night everywhere, and never leaves the last pass showing."""

import re
import signal

import pytest
from support.board import write_settings
from support.reports import samples
from support.tiny import tiny_model
from support.waiting import until

NIGHTLY = ("run", "nightly", "--check", "--quiet")
SUITE = "targets: [models]\nthreads: 1\nrounds: 1\nseconds: 0.1\nsource: pattern\n"


@pytest.fixture
def board(edge):
    """One night has passed."""
    edge.use_double("journal", FAKE_JOURNAL=edge.home / "journal")
    tiny_model(edge.home / "models/tiny.onnx")
    (edge.home / "suites").mkdir()
    (edge.home / "suites/nightly.yaml").write_text(SUITE)
    edge(*NIGHTLY)
    return edge


def exit_codes(edge):
    metrics = (edge.home / "metrics/edge_runs.prom").read_text()
    return [value for _, value in samples(metrics, "edge_check_exit_code")]


def assert_failed(edge, cause):
    assert exit_codes(edge) == [1]
    assert [run["check"]["exit_code"] for run in edge.json("history")] == [1, 0]
    assert re.search("nightly . failed", edge("top", "--once").stdout)
    assert cause in (edge.home / "journal").read_text().splitlines()[-1]
    assert cause in edge.json("report", "nightly")["check"]["details"][0]
    assert "could not run" in (edge.home / "reports/nightly.html").read_text()


def test_a_broken_suite(board):
    (board.home / "suites/nightly.yaml").write_text(SUITE + "round: 3")
    board(*NIGHTLY, code=2)
    assert_failed(board, "unknown key")

    exported = board.home / "night.json"
    board("report", "--output", exported)
    assert "could not run" in board("report").stdout
    assert board.json("pick", code=4)["winner"] is None
    (board.home / "suites/nightly.yaml").write_text(SUITE)
    board(*NIGHTLY, "--min-effect", "99%")
    assert exit_codes(board) == [0]

    (board.home / "edge.sqlite").unlink()
    board("import", exported)
    assert board.json("history")[0]["check"]["exit_code"] == 1


def test_a_missing_sensor_with_the_check_in_the_suite(board):
    (board.home / "suites/nightly.yaml").write_text(SUITE + "check: true")
    write_settings(board, "sensor: {source: hwmon}")
    board("run", "nightly", code=1)
    assert_failed(board, "INA2xx")


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "killed")]
)
def test_a_signal(board, number, cause):
    with board.start(*NIGHTLY, "--seconds", 60) as process:
        until(lambda: len(board.json("history")) == 2)
        assert exit_codes(board) == [0]
        process.send_signal(number)
        process.communicate()
    until(lambda: not list(board.home.glob("night-*")))
    assert_failed(board, cause)


def test_a_store_that_cannot_be_written_still_fails_the_metrics(board):
    (board.home / "edge.sqlite").unlink()
    (board.home / "edge.sqlite").mkdir()
    board(*NIGHTLY, code=1)
    assert exit_codes(board) == [1]


def test_a_mistyped_command_line_fails_its_own_series_and_no_other(board):
    board(*NIGHTLY, "--thread", 1, code=2)
    assert_failed(board, "--thread")
    board("run", "--quite", "nightly", "--check", code=2)
    board(*NIGHTLY, "--threads", code=2)
    board("run", "nightly", "--chek", code=2)
    board("run", "nightly", "--thread", 1, code=2)  # no check
    assert [run["name"] for run in board.json("history")] == ["nightly"] * 5
