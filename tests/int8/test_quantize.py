import shutil
import zipfile

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from support.detectors import read
from support.networks import channel_tflite, node, onnx_file

from edge.int8.judge import verdict_of
from edge.int8.quantize import quantize
from edge.photos import Splits, any_photos, at_most
from edge.records.results import Parity
from edge.tasks.classify.classifier import Classifier


def touchy_model(path, bulk):
    """Reads a disc's colour. One channel of its first layer is 10,000 times the others.

    With `bulk`, most of its arithmetic lies in later layers, which INT8 does not harm.
    """
    stem = np.vstack([np.eye(3) - 1 / 3, np.full(3, 1e4)]).reshape(4, 3, 1, 1)
    layers = [stem, np.eye(3, 4).reshape(3, 4, 1, 1)]
    if bulk:
        layers += [np.eye(64, 3).reshape(64, 3, 1, 1), np.eye(3, 64)[..., None, None]]
    layers[-1] = layers[-1][::-1] * 100  # blue, green, red
    nodes = []
    for index in range(len(layers)):
        nodes.append(node("Conv", [f"x{index}", f"w{index}"], [f"c{index}"]))
        nodes.append(node("Relu", [f"c{index}"], [f"x{index + 1}"]))
    nodes.append(node("GlobalAveragePool", [f"x{len(layers)}"], ["pooled"]))
    nodes.append(node("Flatten", ["pooled"], ["scores"]))
    weights = {f"w{index}": each.astype("f") for index, each in enumerate(layers)}
    return onnx_file(path, nodes, {"x0": ["N", 3, 32, 32]}, {"scores": ["N", 3]}, weights)


def test_a_layer_that_int8_destroys_is_found_and_left_in_float(edge, discs, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['torch'] = sys.modules['ai_edge_quantizer'] = None"
    )
    edge.env["PYTHONPATH"] = str(tmp_path)
    path = touchy_model(tmp_path / "touchy.onnx", bulk=True)
    flags = ("--data", discs, "--normalize", "unit", "--compare")
    (result,) = edge.json("model", "quantize", path, *flags)
    assert result["default_kept"] < 0.6
    assert (result["verdict"], result["measure"], result["layers"]) == ("kept", "accuracy", 4)
    assert 1 <= result["float_layers"] <= 2
    session = onnxruntime.InferenceSession(tmp_path / "touchy_int8.onnx")
    for photo in discs.glob("*/*.png"):
        pixels = cv2.imread(str(photo))[None, ..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)
        best = session.run(None, {"x0": pixels})[0].argmax()
        assert ("blue", "green", "red")[best] == photo.parent.name


def test_a_variant_that_cannot_be_saved_is_not_handed_over(edge, discs, tmp_path):
    path = touchy_model(tmp_path / "touchy.onnx", bulk=False)
    done = edge("model", "quantize", path, "--data", discs, "--normalize", "unit", code=1)
    assert "rejected" in done.stdout
    assert [each.name for each in tmp_path.glob("touchy_*")] == ["touchy_int8.onnx.rejected"]


def test_a_caller_that_judges_gets_the_best_file_and_every_step_in_silence(discs, tmp_path, capfd):
    model = read(touchy_model(tmp_path / "touchy.onnx", bulk=False), normalize="unit")
    photos, steps = at_most(any_photos(discs, None), 6), []
    splits = Splits(photos, photos, test=photos.only([]))
    outcome = quantize(model, tmp_path / "made.onnx", splits, 0.99, on_progress=steps.append)
    assert (outcome.verdict, outcome.file, outcome.kept) == ("unchecked", "made.onnx", None)
    assert outcome.drift > 0.1 and len(steps) > 4
    assert capfd.readouterr() == ("", "")


def test_the_search_stops_at_the_first_trial_that_is_good_enough(discs, tmp_path):
    model, steps = read(channel_tflite(tmp_path / "m.tflite", side=None), normalize="unit"), []
    photos = any_photos(discs, None)
    splits = Splits(photos, photos, test=photos.only([]))
    quantize(model, tmp_path / "made.tflite", splits, 0.99, on_progress=steps.append)
    assert steps == ["Calibrating", "Trying least squares ranges"]


def test_unlabelled_photos_are_judged_by_agreement(edge, discs, tmp_path):
    (tmp_path / "loose").mkdir()
    for index, photo in enumerate(sorted(discs.glob("*/*.png"))[::2]):
        shutil.copy(photo, tmp_path / "loose" / f"{index}.png")
    flags = ("--data", tmp_path / "loose", "--output", tmp_path / "out")
    results = edge.json("model", "quantize", "starter", *flags, "--keep", 0, "--compare")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "starter_int8.onnx",
        "starter_int8.tflite",
    }
    assert [(each["measure"], each["photos"]) for each in results] == [("agreement", 15)] * 2
    assert all(each["default_kept"] is not None for each in results)


def test_a_model_with_no_task_is_never_said_to_have_kept_anything(edge, discs, tmp_path):
    weights = {"w": np.random.default_rng(0).normal(0, 1, (5, 3, 1, 1)).astype("f")}
    nodes = [node("Conv", ["x", "w"], ["maps"]), node("ArgMax", ["maps"], ["best"], axis=1)]
    ends = {"maps": [1, 5, 32, 32], "best": ([1, 1, 32, 32], "int64")}
    path = onnx_file(tmp_path / "maps.onnx", nodes, {"x": [1, 3, 32, 32]}, ends, weights)
    flags = ("model", "quantize", path, "--data", discs, "--normalize", "unit", "--force")
    (result,) = edge.json(*flags)
    assert (result["verdict"], result["kept"]) == ("unchecked", None)
    assert 0 < result["drift"] < 0.1
    assert "rejected" in edge(*flags, "--keep", 1, code=1).stdout


def test_bad_input_is_refused_with_the_fix(edge, discs, tmp_path):
    def refusal(path, *flags, data=discs):
        return " ".join(
            edge("model", "quantize", path, "--data", data, *flags, code=2).stderr.split()
        )

    path, scaled = touchy_model(tmp_path / "touchy.onnx", bulk=True), ("--normalize", "unit")
    assert "--normalize" in refusal(path, data=discs / "red")
    assert "is the file to quantise" in refusal(path, "--output", path, "--force")
    edge("model", "quantize", path, "--data", discs, *scaled)
    assert "--force" in refusal(path)
    assert "Give the FP32 file" in refusal(tmp_path / "touchy_int8.onnx")
    nodes = [node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    bare = onnx_file(tmp_path / "bare.onnx", nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3]})
    assert "INT8 would save nothing" in refusal(bare, *scaled)


@pytest.mark.parametrize(
    ("kept", "of_task", "is_close", "verdict"),
    [
        (0.99, "undecided", False, "kept"),
        (0.987, "undecided", True, "undecided"),
        (0.987, "undecided", False, "rejected"),
        (0.985, "fail", True, "rejected"),
        (1.02, "fail", False, "rejected"),
    ],
)
def test_the_verdict(kept, of_task, is_close, verdict):
    found = Parity(verdict=of_task, reference="", images=300, agreement=0.9, kept=kept)
    assert verdict_of(found, 0.99, is_close) == verdict


@pytest.mark.parametrize(
    ("file", "normalize"),
    [
        ("mlperf-tiny/resnet8_float.tflite", "raw"),
        ("mlperf-tiny/person_96.onnx", "unit"),
        ("st/flowers_128.onnx", "signed"),
        ("winml/SqueezeNet_fp16.onnx", "raw"),
        ("winml/mnist.onnx", "unit"),
    ],
)
def test_other_peoples_files(data, tmp_path, file, normalize):
    model = read(data / "models" / file, normalize=normalize)
    photos = any_photos(data / "clothing/validation/shirt", None)
    path = tmp_path / file.split("/")[1]
    outcome = quantize(model, path, Splits.for_quantising(photos), keep=0.7)
    assert outcome.kept >= 0.7 and outcome.float_layers == 0
    assert read(path).precision == "int8"
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)


def test_embedded_labels_and_scaling_are_kept(data, tmp_path):
    source = data / "models/tflite-support/v1_float_metadata.tflite"
    photos = any_photos(data / "clothing/validation/shirt", None)
    quantize(read(source), path := tmp_path / "v1.tflite", Splits.for_quantising(photos), keep=0)
    made, given = read(path), read(source)
    assert (made.labels, made.normalization) == (given.labels, given.normalization)
    assert zipfile.ZipFile(path).testzip() is None
    hopper = cv2.imread(str(data / "models/coral/grace_hopper.bmp"), cv2.IMREAD_COLOR_RGB)
    assert Classifier(made, 1).classify(hopper, 1)[0].label == "military uniform"


def test_a_detector_with_fp16_weights_is_judged_by_its_map(edge, data, tmp_path):
    sets, path = data / "detectors", tmp_path / "yolo.tflite"
    flags = ("--data", sets / "coco/instances.json", "--output", path, "--keep", 0.8)
    (result,) = edge.json("model", "quantize", sets / "ultralytics/yolov5n-fp16.tflite", *flags)
    assert (result["verdict"], result["measure"], result["photos"]) == ("kept", "mAP", 16)
    assert (read(path).task, read(path).precision) == ("detect", "int8")
