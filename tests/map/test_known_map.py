"""Real detectors on real sets, beside the mAP that pycocotools gave them."""

import json
import shutil

import pytest
from msgspec.structs import replace

from edge.config.suite import Options
from edge.config.targets import resolve
from edge.records.conventions import CONVENTIONS, in_bgr
from edge.tasks.detect.scores import figures
from edge.tasks.inspect import inspect_model
from edge.tasks.planner import plan_for

SSD = "not-classifiers/ssd_detector.tflite"
YOLOX = "detectors/yolox/yolox_nano.onnx"
COCO, YOLO_SET = "detectors/coco", "detectors/yolo-set"


def scored(edge, *arguments, code=0):
    return edge.json("run", *arguments, "--accuracy-only", code=code)


@pytest.mark.parametrize(
    ("model", "labelled", "known"),
    [
        (SSD, f"{COCO}/instances.json", 0.205),
        ("detectors/ultralytics/yolov5n-fp16.tflite", YOLO_SET, 0.350),
        (
            "detectors/ultralytics/yolo11n_full_integer_quant.tflite",
            f"{YOLO_SET}/config.yaml",
            0.380,
        ),
        ("detectors/ultralytics/yolo26n_int8.tflite", COCO, 0.374),
    ],
)
def test_known_map(edge, data, model, labelled, known):
    run = scored(edge, data / model, "--data", data / labelled)
    scores = run["results"][0]["detection"]
    assert scores["map"] == pytest.approx(known, abs=0.01)
    assert scores["map_low"] < scores["map"] < scores["map_high"]
    photos = run["raw"]["evaluations"][0]["boxes"]["photos"]
    assert "person" in {box["label"] for photo in photos for box in photo["boxes"]}


def test_the_broken_yolox_fails_and_its_fp16_twin_passes(edge, data):
    run = scored(edge, data / "detectors/yolox", "--data", data / YOLO_SET, code=1)
    maps = [row["detection"]["map"] for row in run["results"]]
    assert [row["parity"]["verdict"] for row in run["results"][1:]] == ["pass", "fail"]
    assert maps == pytest.approx([0.344, 0.340, 0.067], abs=0.01)


@pytest.fixture
def yolox(data):
    (file,) = resolve([str(data / YOLOX)], Options()).files
    return inspect_model(file, Options())


def evaluated(model, labelled):
    return plan_for(model, Options(data=labelled)).evaluate(0, model, 2)


def test_photos_settle_what_the_file_leaves_open(yolox, data):
    spec = replace(
        yolox.detector,
        family="yolov5",
        other_families=["yolox"],
        unsettled=["family", "scaling", "channel order", "resize"],
    )
    vague = replace(
        yolox, detector=spec, normalization=CONVENTIONS["unit"], resize="letterbox", labels=None
    )
    model, evaluation = evaluated(vague, data / COCO)
    assert (model.detector, model.normalization) == (yolox.detector, in_bgr(CONVENTIONS["raw"]))
    assert (model.resize, model.labels[16]) == ("letterbox-corner", "dog")
    assert figures(evaluation)["detection"].map == pytest.approx(0.328, abs=0.01)


@pytest.mark.parametrize("stated", [[], ["channel order"]])
def test_a_wrong_channel_order_is_mended_unless_it_was_stated(yolox, data, stated):
    wrong = replace(yolox, normalization=CONVENTIONS["raw"], stated=["labels", *stated])
    model, _ = evaluated(wrong, data / YOLO_SET)
    assert model.normalization.bgr == (not stated)


def test_unreadable_photos_are_named(edge, data, tmp_path):
    copy = shutil.copytree(data / COCO, tmp_path / "set", copy_function=shutil.copyfile)
    name = json.loads((copy / "instances.json").read_text())["images"][0]["file_name"]
    (copy / "images" / name).write_bytes(b"")
    (row,) = scored(edge, data / SSD, "--data", copy)["results"]
    assert row["detection"]["images"] == 32
    assert f"{name} (an empty file)" in " ".join(row["detection"]["unreadable"])
    quiet = edge("run", data / SSD, "--data", copy, "--accuracy-only", "--quiet")
    assert "mAP leaves out 1 unreadable image" in quiet.stderr and name in quiet.stderr


def test_each_task_is_scored_only_on_its_own_kind_of_set(edge, data):
    assert "for a detector" in edge("run", "starter", "--data", data / COCO, code=2).stderr
    folders = data / "clothing/validation"
    assert "has no boxes" in edge("run", data / SSD, "--data", folders, code=2).stderr
    classifier = data / "models/coral/mobilenet_v1_0.25_128_quant.tflite"
    first, second = scored(edge, classifier, data / SSD, "--data", data / COCO)["results"]
    assert "for a detector" in first["problems"][0]
    assert second["detection"]["images"] == 33


def test_a_plan_without_some_photos_keeps_the_others_boxes(yolox, data):
    plan = plan_for(yolox, Options(data=data / COCO))
    rest = plan.without(plan.paths[:30])
    assert rest.paths == plan.paths[30:]
    assert rest.data.objects_in(2).xywh.tolist() == plan.data.objects_in(32).xywh.tolist()
    assert rest.evaluate(0, yolox, 2)[1].boxes.images == 3
