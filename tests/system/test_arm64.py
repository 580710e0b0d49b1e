"""The wheel on arm64, beside each release's own numpy."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from support.converted import conv_ncnn, conv_onnx, openvino_file
from support.networks import best, plain_image
from system.arm64 import RELEASES, Arm, arm_root
from system.boards import BRIEF, MEASURED, sh

# Model, image, flags, and the class that the model's publisher expects.
LITERT_CASES = [
    ("coral/mobilenet_v1_0.5_160_quant.tflite", "coral/parrot.jpg", "", 89),
    ("tflite-support/v1_float_metadata.tflite", "tflite-support/burger.jpg", "", 934),
]
ONNX_CASE = ("st/flowers_128.onnx", "coral/sunflower.bmp", "--normalize signed", 3)


@pytest.fixture(scope="module")
def arm_of(tmp_path_factory, data, tiny):
    """A release's tests share one copy of its root, which is slow to make and to remove."""
    folder = tmp_path_factory.mktemp("arm64")

    @cache
    def make(suite):
        root = folder / suite
        sh("cp", "-a", "--reflink=auto", arm_root(suite), root)
        sh("cp", "-r", data / "models", root / "data")
        (root / "data/tiny.onnx").write_bytes(tiny)
        plain_image(root / PHOTO[1:], (200, 120, 40))
        conv_ncnn(root / "data/conv.param")
        openvino_file(root / "data/ir.xml", conv_onnx(root / "data/conv.onnx"))
        shutil.copy(Path(__file__).with_name("arm64_answers.py"), root / "data")
        return Arm(root)

    yield make
    shutil.rmtree(folder)


@pytest.fixture
def arm(arm_of, suite):
    return arm_of(suite)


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
def test_litert_and_onnx_runtime_give_the_same_labels_as_here(arm, suite, edge, data):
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


PHOTO = "/data/plain.png"  # of one colour, so that every build of OpenCV resizes it alike
FLOAT_RESNET = "/data/models/mlperf-tiny/resnet8_float.tflite"
FLOAT_FILES = {"litert": FLOAT_RESNET, "ncnn": "/data/conv.param", "openvino": "/data/ir.xml"}


def answers(arm, *cases):
    """For each file, runtime and arithmetic: the arithmetic that ran, the class, its confidence."""
    words = [":".join(case) for case in cases]
    found = json.loads(arm(f"/data/arm64_answers.py {PHOTO} {' '.join(words)}"))
    return [found[word] for word in words]


def answer_here(arm, edge, file):
    found = best(edge, arm.root / file[1:], arm.root / PHOTO[1:], "--normalize", "unit")
    return found["index"], found["confidence"]


@pytest.mark.parametrize("suite", RELEASES)
def test_a_pi_5_computes_in_fp32_unless_it_is_asked_for_fp16(arm, edge):
    cases = [(file, name, bits) for name, file in FLOAT_FILES.items() for bits in ("fp32", "fp16")]
    found = iter(answers(arm, *cases))
    for file in FLOAT_FILES.values():
        index, confidence = answer_here(arm, edge, file)
        full, half = next(found), next(found)
        assert full == ["fp32", index, pytest.approx(confidence, abs=1e-5)], file
        assert half == ["fp16", index, pytest.approx(confidence, abs=0.02)], file
        assert half[2] != full[2], file


@pytest.mark.parametrize("suite", ["bookworm"])
def test_fp16_rows_appear_on_a_pi_5_and_not_on_a_pi_4(arm, edge):
    rows = profile(arm, FLOAT_RESNET, "--fp16")["results"]
    assert [(row["precision"], row["arithmetic"]) for row in rows] == [
        ("fp32", "fp32"),
        ("fp32", "fp16"),
    ]

    pi_4 = Arm(arm.root, "cortex-a72")
    document = profile(pi_4, FLOAT_FILES["ncnn"], "--fp16")
    assert [row["arithmetic"] for row in document["results"]] == ["fp32"]
    assert sum("no FP16" in note for note in document["raw"]["plan"]["notes"]) == 1
    cases = [(file, runtime, "fp16") for runtime, file in FLOAT_FILES.items()]
    for (file, _, _), found in zip(cases, answers(pi_4, *cases), strict=True):
        index, confidence = answer_here(arm, edge, file)
        assert found == ["fp32", index, pytest.approx(confidence, abs=1e-5)], file


@pytest.mark.parametrize("suite", ["trixie"])
def test_openvino_keeps_an_int8_file_s_answer_which_its_default_precision_ruins(arm, edge):
    (there,) = arm.root.glob("venv/lib/*/site-packages/edge/profiles/starter/starter_int8.onnx")
    here = best(edge, there, arm.root / PHOTO[1:])
    (found,) = answers(arm, (f"/{there.relative_to(arm.root)}", "openvino", "fp16"))
    assert found == ["int8", here["index"], pytest.approx(here["confidence"], abs=0.15)]
