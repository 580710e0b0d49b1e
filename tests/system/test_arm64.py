"""The wheel on arm64, beside each release's own numpy."""

import json
import shutil

import pytest
from system.arm64 import RELEASES, Arm, arm_root
from system.boards import BRIEF, MEASURED, sh

# Model, image, flags, and the class that the model's publisher expects.
LITERT_CASES = [
    ("coral/mobilenet_v1_0.5_160_quant.tflite", "coral/parrot.jpg", "", 89),
    ("tflite-support/v1_float_metadata.tflite", "tflite-support/burger.jpg", "", 934),
]
ONNX_CASE = ("st/flowers_128.onnx", "coral/sunflower.bmp", "--normalize signed", 3)


@pytest.fixture
def arm(suite, tmp_path, data, tiny):
    root = tmp_path / "root"
    sh("cp", "-a", "--reflink=auto", arm_root(suite), root)
    sh("cp", "-r", data / "models", root / "data")
    (root / "data/tiny.onnx").write_bytes(tiny)
    yield Arm(root)
    shutil.rmtree(root)


def assert_same_label(arm, edge, data, case):
    model, image, flags, expected = case
    here = edge.json("classify", data / "models" / model, data / "models" / image, *flags.split())
    there = arm(f"/venv/bin/edge classify /data/models/{model} /data/models/{image} {flags} --json")
    ours, theirs = (answer[0]["predictions"][0] for answer in (here, json.loads(there)))
    assert (theirs["index"], theirs["label"]) == (expected, ours["label"])
    assert theirs["confidence"] == pytest.approx(ours["confidence"], abs=0.05)


def profile(arm, *models):
    command = f"/venv/bin/edge run {' '.join(models)} {BRIEF} --json"
    document = json.loads(arm(command, code=MEASURED))
    assert all(row["images"] for row in document["results"])
    return document


RESNET = "/data/models/mlperf-tiny/resnet8_int8.tflite"


@pytest.mark.parametrize("suite", RELEASES)
def test_both_runtimes_give_the_same_labels_as_here(arm, suite, edge, data):
    python, numpy, _ = RELEASES[suite]
    found = arm(
        "-c 'import numpy, os; print(os.uname().machine, numpy.__version__, numpy.__file__)'"
    )
    assert found == f"aarch64 {numpy} /usr/lib/python3/dist-packages/numpy/__init__.py"
    assert arm("--version").startswith(f"Python {python}.")

    for case in (*LITERT_CASES, ONNX_CASE):
        assert_same_label(arm, edge, data, case)
    rows = profile(arm, RESNET, "/data/tiny.onnx")["results"]
    assert {row["runtime"] for row in rows} == {"litert", "onnxruntime"}
