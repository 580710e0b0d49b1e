"""A nightly that measures a changed file against its baseline's copy, on real workers."""

import shutil
from itertools import pairwise

import numpy as np
import pytest
from support.board import wire_ina219
from support.networks import CHANNEL_MEANS, node, onnx_file

NIGHT = ("--check", "--threads", 1, "--source", "pattern", "--rounds", 2, "--seconds", 0.1)


def network(path, layers, seed=0, side=48):
    """Its time grows with `layers`, and its memory does not."""
    weights = np.random.default_rng(seed).normal(0, 0.2, (3, 3, 3, 3)).astype("f4")
    names = ["image", *map(str, range(1, layers)), "x"]
    nodes = [node("Conv", [a, "w"], [b], pads=[1] * 4) for a, b in pairwise(names)]
    shapes = {"image": [1, 3, side, side]}, {"m": [1, 3]}
    return onnx_file(path, nodes + CHANNEL_MEANS, *shapes, {"w": weights})


def kept_files(edge):
    return [path.read_bytes() for path in (edge.home / "baselines").glob("*/*")]


@pytest.fixture
def night(edge, tmp_path):
    def run(layers, *flags, code, seed=0):
        model = network(tmp_path / "net.onnx", layers, seed)
        return edge.json("run", model, *NIGHT, "--min-effect", "30%", *flags, code=code)

    return run


def test_a_busy_board_still_catches_a_changed_file_until_it_is_mended(edge, night, tmp_path):
    assert night(10, code=0)["results"][0]["against"] is None
    first = (tmp_path / "net.onnx").read_bytes()
    edge.env["FAKE_OTHER_CORES"] = "1.5"
    for _ in range(2):
        (row,) = night(30, code=3)["results"]
        assert row["against"]["throughput_ratio"]["value"] < 0.6
    assert night(10, code=0, seed=1)["results"][0]["against"]["verdict"] != "regression"
    assert kept_files(edge) == [first]


def test_accepting_a_run_keeps_its_file_in_place_of_the_old(edge, night, tmp_path):
    night(10, code=0)
    edge("history", "--accept", night(30, code=3)["id"])
    assert kept_files(edge) == [(tmp_path / "net.onnx").read_bytes()]


def test_a_file_over_the_bound_is_judged_by_the_nights(edge, night):
    edge.shorten(MOST_MB=0)
    night(10, code=0)
    assert kept_files(edge) == []
    assert night(2, code=0)["results"][0]["against"] is None


def test_a_series_that_kept_nothing_begins_at_its_next_run(edge, night, tmp_path):
    night(10, code=0)
    shutil.rmtree(edge.home / "baselines")
    edge("run", tmp_path / "net.onnx", *NIGHT, "--min-effect", "90%")
    assert kept_files(edge) == [(tmp_path / "net.onnx").read_bytes()]


def test_a_damaged_copy_is_not_used_and_is_mended(edge, night, tmp_path):
    night(10, code=0)
    first = (tmp_path / "net.onnx").read_bytes()
    (copy,) = (edge.home / "baselines").glob("*/*")
    network(copy, 2)
    document = night(2, code=0)
    assert document["results"][0]["against"] is None
    assert "no sound copy" in document["raw"]["plan"]["notes"][0]
    network(tmp_path / "net.onnx", 10)
    edge("run", tmp_path / "net.onnx", *NIGHT, "--min-effect", "90%")
    assert kept_files(edge) == [first]


def test_a_changed_file_hides_no_slowdown_that_falls_on_both(edge, night, tmp_path):
    night(10, code=0)
    model = network(tmp_path / "net.onnx", 10, seed=1)
    edge.shorten(PAIRED_CAP_S=0.1, LEAST_PAIRS_BEFORE_THE_CAP=3)
    flags = ("--frame-size", "3000x3000", "--min-effect", "30%")
    with edge.start("run", model, *NIGHT, *flags) as process:
        process.communicate()
    assert process.returncode in (3, 4)


def test_a_stuck_sensor_passes_no_changed_file(edge, night):
    flags = ("--seconds", 0.5, "--rounds", 1)
    wire_ina219(edge, watts=5, idle_w=3)
    night(10, *flags, code=0)
    edge.shorten(PAIRED_CAP_S=0.1, LEAST_PAIRS_BEFORE_THE_CAP=2, RERUNS_PER_VARIANT=0)
    wire_ina219(edge, words={"1": 6000})
    assert "stuck" in str(night(10, *flags, code=4, seed=1)["check"]["details"])


def test_a_larger_input_is_a_change_of_the_model(edge, tmp_path):
    network(tmp_path / "net/net.onnx", 10, side="side")
    for size, code in ((32, 0), (96, 3)):
        (tmp_path / "net/model.yaml").write_text(f"preprocessing: {{size: {size}}}")
        document = edge.json("run", tmp_path / "net", *NIGHT, code=code)
    assert document["results"][0]["against"]["verdict"] == "regression"
    assert "its input's size" in str(document["check"]["details"])
