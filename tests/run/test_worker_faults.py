"""A worker that crashes or hangs costs its own row only."""

import os
import signal

import psutil
import pytest
from support.tiny import BRIEF, tiny_model
from support.waiting import stored_windows, until

CAUSES = {
    "killed": "SIGKILL",
    "segfault": "SIGSEGV",
    "stillborn": "SIGABRT",
    "greedy": "out of memory",
    "hangs": "timeout",
}


def test_each_fault_is_named_and_the_sound_model_is_saved(edge, tmp_path):
    edge.use_double("faulty_runtime")
    edge.shorten(PATIENCE_S=2)
    models = [tiny_model(tmp_path / f"{name}.onnx") for name in (*CAUSES, "sound")]

    document = edge.json("run", *models, "--rounds", 2, "--seconds", 0.1, code=1)

    rows = {row["model"]: row for row in document["results"]}
    for name, cause in CAUSES.items():
        assert (rows[name]["status"], rows[name]["energy_j_per_image"]) == ("failed", None)
        assert cause in rows[name]["problems"][0]
    assert (rows["sound"]["status"], rows["sound"]["rounds"]) == ("ok", 2)
    assert "SIGSEGV" in edge("report").stdout


def test_quiet_still_names_a_failure(edge, tmp_path):
    edge.use_double("faulty_runtime")

    result = edge("run", tiny_model(tmp_path / "killed.onnx"), *BRIEF, "--quiet", code=1)

    assert "SIGKILL" in result.stderr


def test_a_runtimes_chatter_reaches_neither_stream(edge, tmp_path):
    edge.use_double("faulty_runtime")

    result = edge("run", tiny_model(tmp_path / "chatty.onnx"), *BRIEF, "--json")

    assert "GPU" not in result.stdout + result.stderr


def test_a_model_replaced_during_a_run_is_not_pooled_with_the_old_one(edge, tmp_path):
    kept, swapped = (tiny_model(tmp_path / f"{name}.onnx") for name in ("kept", "swapped"))
    with edge.start("run", kept, swapped, "--rounds", 3, "--seconds", 0.2) as process:
        until(lambda: stored_windows(edge) >= 3)
        tiny_model(tmp_path / "new.onnx", ballast_mb=1).replace(swapped)
        process.communicate()

    kept_row, swapped_row = edge.json("report")["results"]
    assert process.returncode == 1
    assert (kept_row["status"], kept_row["rounds"]) == ("ok", 3)
    assert swapped_row["status"] == "failed"
    assert "replaced" in swapped_row["problems"][0]
    assert swapped_row["images"] > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_and_prints_its_finished_windows(edge, tmp_path, ending):
    model = tiny_model(tmp_path / "tiny.onnx")
    with edge.start("run", model, "--rounds", 1000, "--seconds", 0.2, process_group=0) as process:
        until(lambda: stored_windows(edge) >= 4)
        os.killpg(process.pid, ending)
        stdout, stderr = process.communicate()

    document = edge.json("report")
    assert process.returncode == 130
    assert "Traceback" not in stderr
    assert "interrupted" in stdout
    assert document["status"] == "interrupted"
    assert document["results"][0]["status"] == "ok"
    assert document["results"][0]["rounds"] >= 2


def test_a_run_outlives_its_terminal(edge, tmp_path):
    controller, terminal = os.openpty()
    model = tiny_model(tmp_path / "tiny.onnx")
    streams = {"stdout": terminal, "stderr": terminal}
    with edge.start("run", model, "--rounds", 2, "--seconds", 0.3, **streams) as process:
        os.close(terminal)
        until(lambda: stored_windows(edge))
        os.close(controller)
        psutil.Process(process.pid).send_signal(signal.SIGHUP)

    document = edge.json("report")
    assert (document["status"], document["results"][0]["rounds"]) == ("complete", 2)
