"""`edge run NEW --against OLD`, on real workers. benchmarks/regressions.py gives its rates."""

import shutil

import numpy as np
import pytest
from support.networks import CHANNEL_MEANS, channel_tflite, node, onnx_file, plain_image
from support.tiny import tiny_model

QUIET = ("--threads", 1, "--source", "pattern")


@pytest.fixture
def gate(edge, tmp_path):
    """Files that take the milliseconds in their names, whatever else the machine is doing."""
    edge.use_double("faulty_runtime")

    def run(new, old, *flags, code):
        new, old = (tiny_model(tmp_path / f"{name}.onnx") for name in (new, old))
        return edge.json("run", new, "--against", old, *QUIET, *flags, code=code)

    return run


def colour_model(path, order):
    """Names the strongest channel, if `order` is 0, 1, 2."""
    weights = 10 * np.eye(3, dtype="f4")[:, order]
    nodes = [*CHANNEL_MEANS, node("MatMul", ["m", "w"], ["y"])]
    names = {"names": "{0: 'red', 1: 'green', 2: 'blue'}"}
    return onnx_file(path, nodes, {"x": [1, 3, 16, 16]}, {"y": [1, 3]}, {"w": weights}, names)


@pytest.fixture
def photos(tmp_path):
    for name, count in (("red", 24), ("green", 24), ("blue", 8)):
        for index in range(count):
            plain_image(tmp_path / "photos" / name / f"{index}.png", name, (20 + index, 20))
    return tmp_path / "photos"


def test_a_slower_file_is_a_regression_by_its_true_ratio(gate):
    document = gate("takes30ms", "takes20ms", code=3)
    against = document["results"][0]["against"]
    assert against["verdict"] == "regression"
    assert against["throughput_ratio"]["value"] == pytest.approx(20 / 30, rel=0.05)
    assert document["check"]["regressed"] == [0]


def test_a_quicker_file_passes(gate):
    against = gate("takes10ms", "takes20ms", "--min-effect", "25%", code=0)["results"][0]["against"]
    assert against["throughput_ratio"]["value"] == pytest.approx(2, rel=0.08)


def test_other_work_spoils_nothing(edge, gate):
    edge.env["FAKE_OTHER_CORES"] = "1.5"
    gate("a-takes20ms", "b-takes20ms", "--min-effect", "25%", code=0)


def test_one_pair_cannot_tell_and_never_passes(gate):
    document = gate("a-takes20ms", "b-takes20ms", "--rounds", 1, code=4)
    assert "cannot tell" in document["results"][0]["against"]["problems"][0]


def test_a_gate_leaves_the_series_baseline_alone(edge, gate):
    gate("takes10ms", "takes20ms", "--min-effect", "25%", code=0)
    assert [run["baseline"] for run in edge.json("history")] == [False]


def test_more_memory_is_a_regression(edge, tmp_path):
    new, old = tiny_model(tmp_path / "new.onnx", 30), tiny_model(tmp_path / "old.onnx")
    row = edge.json("run", new, "--against", old, *QUIET, code=3)["results"][0]
    memory = next(it for it in row["against"]["changes"] if it["metric"] == "peak_rss_mb")
    assert memory["verdict"] == "regression"
    assert memory["after"] - memory["before"] > 25


@pytest.mark.parametrize(("new", "old"), [("segfault", "sound"), ("sound", "segfault")])
def test_a_file_that_crashes_never_passes(gate, new, old):
    (problem,) = gate(new, old, code=1)["results"][0]["problems"]
    assert ("on the old" in problem) == (old == "segfault")


def test_a_file_that_is_slow_now_and_then_does_not_pass(gate):
    against = gate("stutters-takes2ms", "takes2ms", "--max-seconds", 30, code=3)
    assert against["results"][0]["against"]["throughput_ratio"]["value"] < 0.75


def test_each_bundle_runs_with_its_own_threads(edge, tmp_path):
    for threads in (1, 2):
        tiny_model(tmp_path / str(threads) / "net.onnx")
        (tmp_path / str(threads) / "model.yaml").write_text(f"threads: {threads}")
    document = edge.json("run", tmp_path / "1", "--against", tmp_path / "2", "--rounds", 1, code=4)
    (variant,) = document["raw"]["plan"]["variants"]
    assert (variant["threads"], variant["against_threads"]) == (1, 2)


def test_accuracy_alone_needs_no_window(edge, tmp_path, photos):
    good = colour_model(tmp_path / "good.onnx", [0, 1, 2])
    bad = colour_model(tmp_path / "bad.onnx", [0, 1, 1])
    flags = ("--data", photos, "--accuracy-only", "--normalize", "unit")
    document = edge.json("run", bad, "--against", good, *flags, code=3)
    (change,) = document["results"][0]["against"]["changes"]
    assert (change["before"], change["after"]) == (1, pytest.approx(48 / 56))
    assert document["raw"]["windows"] == []
    edge("run", good, "--against", bad, *flags)
    edge("run", bad, *flags, "--min-accuracy", "85%")
    assert "85.7%" in edge("run", bad, *flags, "--min-accuracy", "86%", code=3).stdout


def test_folders_pair_their_files_or_say_which_has_no_partner(edge, tmp_path):
    new, old = tmp_path / "new", tmp_path / "old"
    for folder in (new, old):
        tiny_model(folder / "net.onnx")
        channel_tflite(folder / "net.tflite")
    rows = edge.json("run", new, "--against", old, *QUIET, "--rounds", 1, code=4)["results"]
    assert {row["against"]["file"] for row in rows} == set(map(str, old.iterdir()))
    assert all(row["file"][-5:] == row["against"]["file"][-5:] for row in rows)
    alone = edge("run", new / "net.onnx", "--against", old, *QUIET, "--rounds", 1, code=4)
    assert "has no new file" in " ".join(alone.stdout.split())
    (old / "net.tflite").unlink()
    assert "nothing matches" in edge("run", new, "--against", old, code=2).stderr
    shutil.rmtree(old)
    assert "does not exist" in edge("run", new, "--against", old, code=2).stderr
