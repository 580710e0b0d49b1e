import json
import os
import re
import resource

import pytest
from support.colours import colour_model
from support.reports import csv_rows
from support.runs import Spec, build_run, import_runs

from edge.store.files import write_file, write_files

FORMATS = ["table", "json", "csv", "md", "html", "prom"]


@pytest.fixture
def run(edge):
    specs = Spec(ips=100, power_w=5, accuracy=0.9), Spec(precision="int8", ips=250, power_w=6)
    return import_runs(edge, build_run(*specs))[0]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("r.txt", "nightly  run "),
        ("r.json", '{"format":1,'),
        ("R.CSV", "model,runtime,"),
        ("r.md", "# nightly\n"),
        ("r.html", "<!DOCTYPE html>"),
        ("r.prom", "# HELP edge_"),
    ],
)
def test_the_suffix_chooses_the_format(edge, run, tmp_path, name, start):
    result = edge("report", "--output", tmp_path / name)
    assert result.stdout + result.stderr == ""
    assert (tmp_path / name).read_text().startswith(start)


def test_a_named_format_beats_the_suffix(edge, run, tmp_path):
    edge("report", run, "--format", "json", "--output", tmp_path / "run.txt")
    assert json.loads((tmp_path / "run.txt").read_text()) == edge.json("report", "nightly")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/r.html", "there is no folder"),
        ("file/r.html", "there is no folder"),
        (".", "is a folder"),
        ("r.pdf", "--format"),
        ("r" * 300 + ".html", "too long"),
        ("loop.html", "cannot write"),
    ],
)
def test_a_bad_output_is_refused_before_the_store_is_read(edge, tmp_path, name, cause):
    (tmp_path / "file").touch()
    (tmp_path / "loop.html").symlink_to("loop.html")
    assert cause in edge("report", "--output", tmp_path / name, code=2).stderr


def test_a_failed_report_leaves_the_old_file(edge, run, tmp_path):
    (tmp_path / "r.csv").write_text("last week's")
    assert "edge history" in edge("report", "absent", "-o", tmp_path / "r.csv", code=2).stderr
    assert (tmp_path / "r.csv").read_text() == "last week's"


def test_a_private_file_stays_private_and_a_link_stays_a_link(edge, run, tmp_path):
    (tmp_path / "private.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("private.csv")
    edge("report", "-o", tmp_path / "link.csv")
    edge("report", "-o", tmp_path / "new.csv", umask=0o077)
    assert (tmp_path / "link.csv").is_symlink()
    for name in ("private.csv", "new.csv"):
        assert len(csv_rows((tmp_path / name).read_text())) == 2
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_output_can_be_a_pipe(edge, run, output):
    assert len(csv_rows(edge("report", "-f", "csv", "-o", output).stdout)) == 2


def test_stdout_that_is_a_file_is_added_to_and_not_replaced(edge, run, tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as file:
        edge.start("report", "-f", "csv", "-o", "/dev/stdout", stdout=file).communicate()
        file.write("after\n")
    assert re.fullmatch("before\nmodel,.*\nafter\n", log.read_text(), re.DOTALL)


def test_a_named_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(tmp_path / "pipe", b"text")
        assert reader.read() == b"text"
    assert (tmp_path / "pipe").is_fifo()


def test_a_full_disk_leaves_the_old_report_and_one_error(edge, run, tmp_path):
    def room_for_40_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    page = tmp_path / "out" / "r.html"
    page.parent.mkdir()
    edge("report", "-o", page)
    old = page.read_bytes()
    edge.env["PYTHONDONTWRITEBYTECODE"] = "1"
    (error,) = edge("report", "-o", page, code=1, preexec_fn=room_for_40_kb).stderr.splitlines()
    assert f"cannot write {page}" in error and "Free some space" in error
    assert (list(page.parent.iterdir()), page.read_bytes()) == ([page], old)


def test_files_that_belong_together_are_all_replaced_or_none(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(FileNotFoundError, match="absent/b"):
        write_files([(tmp_path / "a", b"new"), (tmp_path / "absent" / "b", b"new")])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_stdout_is_one_error(edge, run):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        process = edge.start("report", stdout=full)
    (error,) = process.communicate()[1].splitlines()
    assert process.returncode == 1 and "No space left" in error


def unread(edge, *args, streams=("stdout",)):
    """The exit code and stderr of a command whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    with edge.start(*args, **dict.fromkeys(streams, writer)) as process:
        os.close(writer)
        try:
            stderr = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    return process.returncode, stderr


@pytest.mark.parametrize(
    "command", ["--help", "history", "report", "report --json", "report -f csv -o /dev/stdout"]
)
def test_a_closed_pipe_ends_quietly(edge, run, command):
    assert unread(edge, *command.split()) == (0, "")


def test_a_closed_pipe_ends_an_endless_stream(edge, tmp_path):
    model = colour_model(tmp_path / "m.onnx")
    code, stderr = unread(edge, "classify", model, "--source", "pattern", "--normalize", "unit")
    assert code == 0 and "error" not in stderr.lower()


@pytest.mark.parametrize("streams", [("stdout",), ("stdout", "stderr")])
def test_a_closed_pipe_keeps_the_verdict(edge, streams):
    import_runs(edge, build_run(Spec(accuracy=0.9)))
    command = ("pick", "--min-accuracy", "99%")
    with edge.start(*command) as process:
        assert any(process.communicate())
    assert unread(edge, *command, streams=streams)[0] == process.returncode != 0


def test_two_formats_are_refused(edge, run):
    assert "disagree" in edge("report", "--json", "--format", "csv", code=2).stderr


def test_an_empty_store_says_what_to_do(edge):
    assert "edge run" in edge("report", code=2).stderr


def test_csv_holds_the_true_figures(edge, run):
    fp32, int8 = csv_rows(edge("report", "--format", "csv").stdout)
    assert float(fp32["energy_j_per_image"]) == pytest.approx(5 / 100, rel=1e-3)
    assert float(int8["net_energy_j_per_image"]) == pytest.approx((6 - 2.8) / 250, rel=1e-3)
    assert float(int8["latency_mean_ms"]) == pytest.approx(4)
    assert (fp32["top1"], int8["top1"], int8["fps"]) == ("0.9", "", "")
    assert (fp32["basis"], fp32["run"]) == ("measured", run)


def test_a_negative_figure_stays_a_number_in_csv(edge):
    import_runs(edge, build_run(Spec(fps=5, power_w=2.7), idle_w=2.8))
    (row,) = csv_rows(edge("report", "--format", "csv").stdout)
    assert float(row["net_energy_j_per_image"]) == pytest.approx(-0.02, rel=0.02)


def _scant_runs():
    specs = (
        Spec(accuracy=0.0),
        Spec(precision="int8", accuracy=0.0),
        Spec(name="hot", throttled=True),
    )
    yield build_run(*specs, Spec(name="dead", failure="it crashed"), Spec(fps=500), rounds=1)
    yield build_run(Spec(failure="it crashed"), source="estimate")
    unstarted = build_run(status="interrupted")
    unstarted.windows = []
    yield unstarted
    silent = build_run(Spec(accuracy=0.5))
    for window in silent.windows:
        window.trace.power.clear()
    yield silent


@pytest.mark.parametrize(
    "raw", list(_scant_runs()), ids=["one round", "dead", "unstarted", "no watts"]
)
def test_scant_runs_render_everywhere_with_no_nan(edge, raw):
    import_runs(edge, raw)
    for format in FORMATS:
        result = edge("report", "--format", format)
        assert result.stderr == ""
        assert raw.plan.name in result.stdout
        assert not re.search(r"\b(nan|inf|infinity)\b", result.stdout, re.IGNORECASE), format
        assert not re.search(r"\bNone\b", result.stdout), format
