"""A detector's conventions come from evidence, and stay open without it."""

import flatbuffers
import numpy as np
import onnx
import pytest
import yaml
from ai_edge_litert import schema_py_generated as schema
from onnx import numpy_helper
from support.detectors import HEIGHT, WIDTH, head, planted_bundle, planted_onnx, read
from support.networks import node, onnx_file

import edge
from edge.config.suite import Options
from edge.parsing.metadata import read_settings
from edge.records.conventions import describe_normalization
from edge.tasks.detect.readings import bundle_keys, is_settled, readings
from edge.tasks.loading import models_of

YOLOX = "detectors/yolox/yolox_nano.onnx"
ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "names": {0: "cat", 1: "dog"}}


def conventions(model):
    spec = model.detector
    return spec.family, spec.box_units, describe_normalization(model.normalization), model.resize


@pytest.mark.parametrize(
    ("file", "family", "units", "scaling", "resize", "classes"),
    [
        ("not-classifiers/ssd_detector.tflite", "ssd", "fractions", "signed, RGB", "stretch", 90),
        (YOLOX, "yolox", "pixels", "raw, BGR", "letterbox-corner", 80),
        *[
            (
                f"detectors/yolox/yolox_nano_{kind}_quantize.tflite",
                "yolox",
                "pixels",
                "raw, BGR",
                "letterbox-corner",
                80,
            )
            for kind in ("float16", "only_int8")
        ],
        *[
            (
                f"detectors/ultralytics/{name}.tflite",
                family,
                "fractions",
                "unit, RGB",
                "letterbox",
                80,
            )
            for name, family in (
                ("yolov5n-fp16", "yolov5"),
                ("yolo11n_full_integer_quant", "yolov8"),
                ("yolo26n_int8", "end-to-end"),
            )
        ],
    ],
)
def test_real_exports_need_no_flags(data, file, family, units, scaling, resize, classes):
    model = read(data / file)

    assert is_settled(model)
    assert (*conventions(model), model.class_count) == (family, units, scaling, resize, classes)


@pytest.mark.parametrize(
    "file",
    [
        "not-classifiers/ssd_detector.onnx",
        "not-classifiers/segmentation.tflite",
        "detectors/fastestdet/FastestDet.onnx",
    ],
)
def test_other_models_are_named_as_such(data, file):
    assert read(data / file).task == "other"
    with pytest.raises(edge.InputError, match="`edge run` can time it"):
        edge.load(data / file)


def test_an_ssd_is_read_in_the_order_of_tensorflow_2(data, tmp_path):
    original = data / "not-classifiers/ssd_detector.tflite"
    model = schema.ModelT.InitFromPackedBuf(original.read_bytes())
    model.subgraphs[0].outputs = model.subgraphs[0].outputs[[2, 0, 3, 1]]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (tmp_path / "m.tflite").write_bytes(builder.Output())
    cat = data / "models/coral/cat.bmp"
    wanted, found = (edge.load(path, threads=1)(cat) for path in (original, tmp_path / "m.tflite"))

    assert wanted[0].label == "cat"
    assert [(it.index, it.box) for it in found] == [(it.index, it.box) for it in wanted]


def test_a_yolox_that_was_trained_on_other_pixels_is_not_taken_for_the_usual(data, tmp_path):
    network = onnx.load(data / YOLOX)
    first = next(each for each in network.graph.node if each.op_type == "Conv")
    weights = next(each for each in network.graph.initializer if each.name == first.input[1])
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) * 58, weights.name))
    onnx.save(network, tmp_path / "m.onnx")

    assert read(tmp_path / "m.onnx").detector.unsettled == ["scaling", "channel order"]
    assert is_settled(read(tmp_path / "m.onnx", normalize="imagenet"))


def test_flags_for_a_classifier_do_not_reach_a_detector_beside_it(data):
    targets = [str(data / YOLOX), str(data / "models/st/flowers_128.onnx")]
    detector, classifier = models_of(targets, Options(normalize="signed", resize="crop"), print)

    assert conventions(detector)[2:] == ("raw, BGR", "letterbox-corner")
    assert classifier.resize == "crop"


@pytest.mark.parametrize("where", ["inside", "beside"])
@pytest.mark.parametrize(
    ("said", "family"),
    [
        ({"end2end": False, "args": {"nms": False}}, "yolov8"),  # two classes: an axis of 6 too
        ({"end2end": True}, "end-to-end"),
        ({"end2end": False, "args": {"nms": True}}, "end-to-end"),
        ({"head": "RTDETRDecoder"}, "rt-detr"),
    ],
)
def test_ultralytics_metadata_settles_all(tmp_path, where, said, family):
    fields = ULTRALYTICS | said
    inside = {key: str(value) for key, value in fields.items()} if where == "inside" else None
    path = planted_onnx(tmp_path / "m.onnx", head(family), metadata=inside)
    if where == "beside":
        (tmp_path / "metadata.yaml").write_text(yaml.safe_dump(fields))
    model = read(path)

    assert (model.detector.family, model.labels, is_settled(model)) == (
        family,
        ["cat", "dog"],
        True,
    )


def test_the_size_in_a_metadata_yaml_is_read(tmp_path):
    (tmp_path / "metadata.yaml").write_text(yaml.safe_dump(ULTRALYTICS | {"imgsz": [64, 96]}))

    assert read_settings(tmp_path / "metadata.yaml").size == (96, 64)


@pytest.mark.parametrize("task", ["pose", "obb", "segment"])
def test_ultralytics_other_tasks_are_not_detectors(tmp_path, task):
    fields = {key: str(value) for key, value in (ULTRALYTICS | {"task": task}).items()}

    assert read(planted_onnx(tmp_path / "m.onnx", head("yolov8"), metadata=fields)).task == "other"


def test_columns_that_are_no_scores_rule_a_family_out(tmp_path):
    values = head("yolov8")
    key_points = np.full_like(values[:, :3], 0.5)
    in_pixels = np.concatenate([values, 80 * key_points], axis=1)
    assert read(planted_onnx(tmp_path / "pixels.onnx", in_pixels)).task == "other"

    nodes = [
        node("Sigmoid", ["logits"], ["scores"]),
        node("Concat", ["boxes", "scores", "points"], ["y"], axis=1),
    ]
    parts = {"boxes": values[:, :4], "logits": values[:, 4:], "points": key_points}
    shapes = {"x": [1, 3, HEIGHT, WIDTH]}, {"y": list(in_pixels.shape)}
    assert read(onnx_file(tmp_path / "fractions.onnx", nodes, *shapes, parts)).task == "other"


@pytest.mark.parametrize("family", ["yolov5", "yolov8", "yolox", "end-to-end", "rt-detr"])
def test_a_shape_alone_settles_nothing_and_a_bundle_can_state_any_reading(tmp_path, family):
    truth = read(planted_bundle(tmp_path / "stated", family, in_fractions=family == "rt-detr"))
    path = planted_onnx(tmp_path / "bare/m.onnx", head(family, family == "rt-detr"))
    model = read(path)
    ways = readings(model)

    with pytest.raises(edge.InputError, match=r"withheld.*--data.*detector: \{family: "):
        edge.load(path)
    assert conventions(ways[0]) == conventions(model)
    assert [conventions(way) for way in ways].count(conventions(truth)) == 1
    (path.parent / "model.yaml").write_text("\n".join(bundle_keys(ways[-1])))
    assert conventions(read(path)) == conventions(ways[-1])
    assert is_settled(read(path))


def test_a_bundle_cannot_state_what_the_file_contradicts(tmp_path):
    planted_onnx(planted_bundle(tmp_path, "yolox") / "m.onnx", head("yolov8"))
    with pytest.raises(edge.InputError, match=r"model\.yaml says .* yolox"):
        read(tmp_path)
    with pytest.raises(edge.InputError, match="a crop would hide"):
        read(planted_bundle(tmp_path, "yolox"), resize="crop")
