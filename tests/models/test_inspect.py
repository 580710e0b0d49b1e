"""Graphs in the shapes that exporters give them, and files that are no model."""

import hashlib
import json
import random
import zipfile

import numpy as np
import pytest
from support.networks import (
    CHANNEL_MEANS,
    best,
    channel_onnx,
    channel_tflite,
    node,
    onnx_file,
    plain_image,
)

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import InputError
from edge.tasks.inspect import inspect_model

UNIT = ("--normalize", "unit")
SURE = np.exp(10) / (np.exp(10) + 2)
EYE = 10 * np.eye(3, dtype="float32")


@pytest.fixture
def green(tmp_path):
    return plain_image(tmp_path / "green.png", (0, 255, 0))


def inspect(edge, path, *flags):
    (model,) = edge.json("model", "inspect", path, *flags)
    return model


def test_dynamic_size_takes_the_flag_and_counts_macs_there(edge, tmp_path):
    nodes = [node("Conv", ["image", "k"], ["x"], pads=[1] * 4), *CHANNEL_MEANS]
    nodes.append(node("Gemm", ["m", "w", "b"], ["y"], transB=1))
    shapes = {"k": (8, 3, 3, 3), "w": (5, 8), "b": (5,)}
    constants = {name: np.ones(shape, "float32") for name, shape in shapes.items()}
    path = onnx_file(
        tmp_path / "m.onnx", nodes, {"image": ["n", 3, "h", "w"]}, {"y": None}, constants
    )
    model = inspect(edge, path, "--size", 50)
    assert model["input"]["shape"] == [1, 3, 50, 50]
    assert (model["parameters"], model["macs"]) == (216 + 40 + 5, 50 * 50 * 216 + 40)
    assert (model["class_count"], model["notes"]) == (5, [])
    assert "--size" in inspect(edge, path)["notes"][0]


def test_dynamic_size_on_litert(edge, tmp_path, green):
    path = channel_tflite(tmp_path / "m.tflite", side=None)
    assert inspect(edge, path, "--size", 40)["input"]["shape"] == [1, 40, 40, 3]
    found = best(edge, path, green, "--size", 40, *UNIT)
    assert (found["index"], found["confidence"]) == (1, pytest.approx(SURE))


@pytest.mark.parametrize(("shape", "axes"), [([3, 8, 9], [1, 2]), ([8, 9, 3], [0, 1])])
def test_an_input_without_a_batch(edge, tmp_path, green, shape, axes):
    nodes = [node("ReduceMean", ["x"], ["m"], axes=axes, keepdims=0)]
    nodes.append(node("MatMul", ["m", "w"], ["y"]))
    path = onnx_file(tmp_path / "m.onnx", nodes, {"x": shape}, {"y": [3]}, {"w": EYE})
    found = best(edge, path, green, *UNIT)
    assert (found["index"], found["confidence"]) == (1, pytest.approx(SURE))


def test_scores_are_found_among_other_outputs(edge, tmp_path, green):
    after = [
        node("Softmax", ["logits"], ["p"]),
        node("ArgMax", ["p"], ["top"], axis=1),
        node("ReduceMax", ["p"], ["most"], axes=[1]),
    ]
    outputs = {"top": ([1, 1], "int64"), "m": [1, 3], "most": [1, 1], "logits": [1, 4], "p": [1, 4]}
    path = channel_onnx(tmp_path / "m.onnx", 4, after=after, outputs=outputs)
    assert inspect(edge, path)["output_index"] == 4
    assert best(edge, path, green, *UNIT)["index"] == 1


def test_two_heads_are_timed_but_not_read(edge, tmp_path):
    after = [node("MatMul", ["logits", "w"], ["other"])]
    path = channel_onnx(
        tmp_path / "m.onnx", after=after, outputs={"logits": [1, 3], "other": [1, 3]}
    )
    model = inspect(edge, path)
    assert model["task"] == "other"
    assert "2 outputs that could be" in model["notes"][0]


@pytest.mark.parametrize("ending", ["Sigmoid", "Identity"])
def test_one_output_is_two_classes(edge, tmp_path, ending):
    after = [node(ending, ["logits"], ["p"])]
    path = channel_onnx(tmp_path / "m.onnx", 1, after=after, outputs={"p": [1, 1]})
    (tmp_path / "labels.txt").write_text("cool\nwarm\n")
    for red, label in ((153, "warm"), (102, "cool")):  # logits of 2 and -2
        image = plain_image(tmp_path / "i.png", (red, 0, 0))
        found = best(edge, path, image, "--normalize", "signed")
        assert (found["label"], found["confidence"]) == (label, pytest.approx(0.8808, abs=1e-4))


def test_a_softmax_that_is_spelt_out_is_not_applied_twice(edge, tmp_path, green):
    after = [node("LogSoftmax", ["logits"], ["log"]), node("Exp", ["log"], ["p"])]
    path = channel_onnx(tmp_path / "m.onnx", after=after, outputs={"p": [1, 3]})
    assert best(edge, path, green, *UNIT)["confidence"] == pytest.approx(SURE)


def test_weights_in_a_second_file(edge, tmp_path, green):
    saving = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    path = channel_onnx(tmp_path / "m.onnx", **saving)
    content = path.read_bytes() + (tmp_path / "m.data").read_bytes()
    model = inspect(edge, path)
    assert (model["size_bytes"], model["sha256"]) == (
        len(content),
        hashlib.sha256(content).hexdigest(),
    )
    assert best(edge, path, green, *UNIT)["index"] == 1
    (tmp_path / "m.data").write_bytes(b"cut")
    assert "m.data, which is missing or cut short" in edge("model", "inspect", path, code=2).stderr


def quantised(path, low, high, activations=True):
    scale = (high - low) / 255
    constants = {"s": np.float32(scale), "z": np.uint8(round(-low / scale))}
    constants |= {"levels": np.int8(EYE), "one": np.float32(1), "zero": np.int8(0)}

    def round_trip(source, result):
        if not activations:
            return [node("Identity", [source], [result])]
        there = node("QuantizeLinear", [source, "s", "z"], [f"{source}_q"])
        return [there, node("DequantizeLinear", [f"{source}_q", "s", "z"], [result])]

    nodes = [*round_trip("image", "x"), *CHANNEL_MEANS, *round_trip("m", "a")]
    nodes.append(node("DequantizeLinear", ["levels", "one", "zero"], ["w"]))
    nodes.append(node("MatMul", ["a", "w"], ["y"]))
    return onnx_file(path, nodes, {"image": [1, 3, 16, 16]}, {"y": [1, 3]}, constants)


@pytest.mark.parametrize(
    ("low", "high", "std"),
    [(0, 1, 255), (-1, 1, 127.5), (0, 255, 1), (-2.118, 2.64, 58.395), (-1.83, 2.45, 58.395),
     (-1.79, 2.15, None), (-3, 3, None), (0, 6, None)],
)  # fmt: skip
def test_the_first_quantiser_gives_only_a_known_normalisation(edge, tmp_path, low, high, std):
    model = inspect(edge, quantised(tmp_path / "m.onnx", low, high))
    assert (model["precision"], model["parameters"]) == ("int8", 9)
    assert (model["normalization"] and model["normalization"]["std"][0]) == std


def test_quantised_weights_alone_are_not_int8_whatever_the_name(edge, tmp_path):
    path = quantised(tmp_path / "m_int8.onnx", 0, 1, activations=False)
    assert inspect(edge, path)["precision"] == "w8a32"


def test_macs_are_counted_past_the_runtime_s_own_operators(edge, tmp_path):
    q = ["s", "z"]
    nodes = [
        node("QLinearGlobalAveragePool", ["x", *q, *q], ["p"], domain="com.microsoft"),
        node("QLinearAdd", ["p", *q, "p", *q, *q], ["a"], domain="com.microsoft"),
        node("QLinearConv", ["a", *q, "k", *q, *q], ["c"]),
        node("DequantizeLinear", ["c", *q], ["y"]),
    ]
    constants = {"s": np.float32(1 / 255), "z": np.uint8(0), "k": np.ones((7, 3, 1, 1), "uint8")}
    inputs = {"x": ([1, 3, 8, 8], "uint8")}
    model = inspect(edge, onnx_file(tmp_path / "m.onnx", nodes, inputs, {"y": None}, constants))
    assert (model["precision"], model["macs"], model["class_count"]) == ("int8", 21, 7)


def test_siblings_share_what_one_of_them_knows(edge, tmp_path):
    channel_onnx(tmp_path / "m" / "m.onnx", metadata={"labels": '["r", "g", "b"]'})
    quantised(tmp_path / "m" / "m_int8.onnx", 0, 1)
    channel_onnx(tmp_path / "m" / "other.onnx")
    fp32, int8, other = edge.json("model", "inspect", tmp_path / "m")
    assert fp32["labels"] == int8["labels"] == ["r", "g", "b"]
    assert fp32["normalization"] == int8["normalization"] is not None
    assert int8["origins"]["labels"] == "its sibling m.onnx"
    assert other["labels"] is other["normalization"] is None


@pytest.mark.parametrize("runtime", ["onnx", "tflite"])
@pytest.mark.parametrize("task", ["classify", "detect"])
def test_ultralytics_metadata(edge, tmp_path, green, runtime, task):
    fields = {"author": "Ultralytics", "task": task, "imgsz": [32, 32]}
    fields["names"] = {0: "no", 1: "it's green", 2: "007"}
    path = tmp_path / f"m.{runtime}"
    if runtime == "onnx":
        channel_onnx(
            path, shape=("n", 3, "h", "w"), metadata={k: str(v) for k, v in fields.items()}
        )
    else:
        with zipfile.ZipFile(channel_tflite(path, side=None), "a") as archive:
            archive.writestr("metadata.json", json.dumps(fields))
    if task == "detect":
        assert inspect(edge, path)["task"] == "other"  # its one vector is no list of boxes
        return
    model = inspect(edge, path)
    assert model["labels"] == ["no", "it's green", "007"]
    assert (model["resize"], model["input"]["width"]) == ("crop", 32)
    assert best(edge, path, green)["confidence"] == pytest.approx(SURE)


def test_flags_win_over_the_bundle(edge, tmp_path):
    channel_onnx(tmp_path / "b" / "m.onnx")
    (tmp_path / "b" / "model.yaml").write_text(
        "labels: [b, g, r]\npreprocessing: {normalize: unit, bgr: true, resize: crop}"
    )
    red = plain_image(tmp_path / "red.png", (255, 0, 0))
    assert best(edge, tmp_path / "b", red)["label"] == "r"
    model = inspect(edge, tmp_path / "b", "--normalize", "imagenet", "--resize", "stretch")
    assert model["normalization"]["mean"] == [103.53, 116.28, 123.675]
    assert model["resize"] == "stretch"
    assert (
        "imagenet, BGR (from --normalize)"
        in edge("model", "inspect", tmp_path / "b", "--normalize", "imagenet").stdout
    )


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ([1, 16000], "not an image"),
        ([1, 16, 8, 8], "not an image"),
        ([8, 3, 16, 16], "batches of exactly 8"),
        ([1, 3, 50_000, 50_000], "the limit is 4096x4096"),
    ],
)
def test_an_input_that_cannot_be_fed(edge, tmp_path, shape, words):
    path = channel_onnx(tmp_path / "m.onnx", shape=shape)
    assert words in edge("model", "inspect", path, code=2).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch"),
        (b"hello", "not an ONNX, LiteRT"),
    ],
)
def test_a_file_that_is_no_model(edge, tmp_path, content, words):
    (tmp_path / "m.tflite").write_bytes(content)
    assert words in edge("model", "inspect", tmp_path / "m.tflite", code=2).stderr


def test_a_file_past_the_size_limit(edge, tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(2**31 + 1)
    assert "over 2 GB" in edge("model", "inspect", tmp_path / "m.onnx", code=2).stderr


def test_an_operator_that_the_runtime_lacks(edge, tmp_path):
    after = [node("Nonesuch", ["logits"], ["y"], domain="com.microsoft")]
    path = channel_onnx(tmp_path / "m.onnx", after=after, outputs={"y": [1, 3]})
    assert "Nonesuch" in edge("model", "inspect", path, code=2).stderr


SMALL_MODELS = ["mlperf-tiny/resnet8_int8.tflite", "winml/mnist.onnx"]


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_a_cut_model_is_refused(data, tmp_path, name):
    content, path = (data / "models" / name).read_bytes(), tmp_path / "m"
    for length in range(9, len(content) - 200, len(content) // 50):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short"):
            inspect_model(ModelFile(path, "m", "m"), Options())


@pytest.mark.parametrize("build", [channel_tflite, lambda path: quantised(path, 0, 1)])
def test_damage_anywhere_gives_a_model_or_a_message(tmp_path, build):
    content, chance = build(tmp_path / "whole").read_bytes(), random.Random(0)
    refused = 0
    for attempt in range(500):
        damaged, path = bytearray(content), tmp_path / f"m{attempt}"
        for _ in range(2):
            damaged[chance.randrange(len(content))] = chance.choice([0, 1, 2, 9, 128, 255])
        path.write_bytes(damaged)
        try:
            inspect_model(ModelFile(path, "m", "m"), Options())
        except InputError:
            refused += 1
    assert 0 < refused < 500
