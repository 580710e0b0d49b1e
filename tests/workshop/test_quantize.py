import shutil

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from torch import nn

from edge.tasks.classify.classifier import Classifier
from edge.workshop.export import export, raw_pixel_model
from edge.workshop.network import Card, Network
from edge.workshop.recipe import Design


def write_touchy_model(path, bulk):
    """Reads a disc's colour. One channel of its first layer is 10,000 times the others.

    With `bulk`, most of its weights lie in later layers, which INT8 does not harm.
    """
    stem = np.vstack([np.eye(3) - 1 / 3, np.full(3, 1e4)]).reshape(4, 3, 1, 1)
    layers = [stem, np.eye(3, 4).reshape(3, 4, 1, 1)]
    if bulk:
        layers += [np.eye(64, 3).reshape(64, 3, 1, 1), np.eye(3, 64)[..., None, None]]
    layers[-1] = layers[-1][::-1] * 100  # blue, green, red
    nodes = []
    for index in range(len(layers)):
        nodes.append(helper.make_node("Conv", [f"x{index}", f"w{index}"], [f"c{index}"]))
        nodes.append(helper.make_node("Relu", [f"c{index}"], [f"x{index + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", [f"x{len(layers)}"], ["pooled"]))
    nodes.append(helper.make_node("Flatten", ["pooled"], ["scores"]))
    graph = helper.make_graph(
        nodes,
        "touchy",
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["N", 3, 64, 64])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["N", 3])],
        [numpy_helper.from_array(w.astype(np.float32), f"w{i}") for i, w in enumerate(layers)],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7), path
    )
    return path


def test_a_layer_that_int8_destroys_is_found_and_left_in_float(model, discs, other_discs, tmp_path):
    path = write_touchy_model(tmp_path / "touchy.onnx", bulk=True)
    (result,) = model.json("quantize", path, "--data", discs, "--normalize", "unit", "--compare")
    assert result["default_kept"] < 0.6
    assert (result["verdict"], result["layers"]) == ("kept", 4)
    assert 1 <= result["float_layers"] <= 2
    session = onnxruntime.InferenceSession(tmp_path / "touchy_int8.onnx")
    for photo in other_discs.glob("*/*.png"):
        pixels = cv2.imread(str(photo))[None, ..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)
        best = session.run(None, {"x0": pixels})[0].argmax()
        assert ("blue", "green", "red")[best] == photo.parent.name


def test_a_variant_that_cannot_be_saved_is_not_handed_over(model, discs, tmp_path):
    path = write_touchy_model(tmp_path / "touchy.onnx", bulk=False)
    assert (
        "rejected" in model("quantize", path, "--data", discs, "--normalize", "unit", code=1).stdout
    )
    assert sorted(p.name for p in tmp_path.glob("touchy_*")) == ["touchy_int8.onnx.rejected"]


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_weights_that_all_round_down_do_not_shift_the_outputs(model, discs, tmp_path, suffix):
    """Beside one weight of 1, the others round to 0, which costs each layer over a tenth."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 64, 5), nn.Conv2d(64, 64, 7, groups=64), nn.Linear(64, 3)]
    for layer in layers:
        layer.weight.data.uniform_(0.3 / 127, 0.49 / 127).flatten(1)[:, 0] = 1
        layer.bias.data.uniform_(0, 2)
    core = nn.Sequential(*layers[:2], nn.AdaptiveAvgPool2d(1), nn.Flatten(), layers[2])
    scaling = {"mean": (0, -1, -2), "std": (1, 1, 1)}
    card = Card(design=Design(), size=32, class_count=3, licence="", origin="", **scaling)
    network, path = Network(card, core), tmp_path / f"small{suffix}"
    frame = cv2.imread(str(discs / "red/0.png"), cv2.IMREAD_REDUCED_COLOR_2)
    export(network, path, [frame])
    model("quantize", path, "--data", discs, "--normalize", "raw", "--keep", 0)
    int8 = Classifier(raw_pixel_model(path.with_stem("small_int8")), threads=1)
    int8.preprocess(frame)
    int8.infer()
    wanted = network(torch.tensor(frame[None]).float())[0].detach().numpy()
    assert int8.scores.values() == pytest.approx(wanted, rel=0.02)


def test_unlabelled_photos_are_judged_by_agreement(model, trained, discs, tmp_path):
    (tmp_path / "loose").mkdir()
    for index, photo in enumerate(discs.glob("*/*.png")):
        shutil.copy(photo, tmp_path / "loose" / f"{index}.png")
    flags = ("--data", tmp_path / "loose", "--output", tmp_path / "out", "--compare")
    results = model.json("quantize", trained, *flags)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "discs_int8.onnx",
        "discs_int8.tflite",
    }
    assert [(each["measure"], each["photos"]) for each in results] == [("agreement", 60)] * 2


def test_bad_input_is_refused_with_the_fix(model, trained, discs, tmp_path):
    def refusal(*args):
        return model("quantize", *args, code=2).stderr

    assert "--force" in refusal(trained, "--data", discs)
    assert "Give the FP32 file" in refusal(trained / "discs_int8.onnx", "--data", discs)
    source = trained / "discs_fp32.onnx"
    assert "not to be written over" in refusal(
        source, "--data", discs, "--output", source, "--force"
    )
    touchy = write_touchy_model(tmp_path / "touchy.onnx", bulk=True)
    assert "--normalize" in refusal(touchy, "--data", discs / "red")


@pytest.mark.parametrize(
    ("file", "normalize"),
    [("mlperf-tiny/resnet8_float.tflite", "raw"), ("st/flowers_128.onnx", "signed")],
)
def test_other_peoples_files(model, data, tmp_path, file, normalize):
    flags = (
        "--data",
        data / "clothing/validation/t-shirt",
        "--normalize",
        normalize,
        "--keep",
        0.7,
    )
    (result,) = model.json("quantize", data / "models" / file, *flags, "--output", tmp_path)
    assert result["kept"] >= 0.7
    assert model.json("inspect", tmp_path / result["file"])[0]["precision"] == "int8"


def test_pretrained_mobilenet_v3_is_saved_where_min_max_destroys_it(model, data, tmp_path):
    photos = ("--data", data / "clothing/validation", "--keep", 0.9)
    flags = ("--size", 128, "--runtime", "litert", "--no-int8", "--output", tmp_path / "v3")
    model("train", "mobilenet-v3-small", *photos, *flags)
    (result,) = model.json("quantize", tmp_path / "v3", *photos, "--compare")
    assert result["fp32_accuracy"] > 0.75
    assert result["default_kept"] < 0.6 and result["kept"] > 0.85
