"""`edge detect`, `edge.load` on a detector, and timing models that are no classifiers."""

import numpy as np
import pytest
from PIL import Image
from support.detectors import head, planted_bundle, planted_onnx, read
from support.networks import channel_onnx, plain_image
from support.tiny import BRIEF

from edge import load
from edge.tasks.detect.detector import Detector

FOUND = [
    {"index": 1, "label": "dog", "confidence": pytest.approx(0.9), "box": [32, 24, 96, 64]},
    {"index": 0, "label": "cat", "confidence": pytest.approx(0.6), "box": [34, 24, 98, 64]},
]


@pytest.fixture
def model(tmp_path):
    return planted_bundle(tmp_path / "pets", "yolov8")


@pytest.fixture
def photo(tmp_path):
    return plain_image(tmp_path / "photos/a.png", "black", (192, 96))


def test_json_text_and_python_agree(edge, model, photo):
    assert edge.json("detect", model, photo) == [{"image": str(photo), "detections": FOUND}]
    words = edge("detect", model, photo, "--threshold", 0.7).stdout.split()
    assert words == [str(photo), "90.0%", "dog", "32", "24", "96", "64"]
    assert edge("detect", model, photo, "--threshold", 1).stdout.endswith("no objects\n")
    assert [list(each.box) for each in load(model)(photo)] == [each["box"] for each in FOUND]
    assert [each.label for each in load(model, top=1)(photo)] == ["dog"]


def test_boxes_are_in_the_pixels_of_the_whole_upright_photo(edge, model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (960, 1920)).save(path := tmp_path / "turned.jpg", exif=exif)

    assert edge.json("detect", model, path)[0]["detections"][0]["box"] == [320, 240, 960, 640]
    assert load(model)(path)[0].box == (320, 240, 960, 640)


def test_drawings_keep_apart_and_a_damaged_image_costs_only_itself(edge, model, photo, tmp_path):
    for name in ("a.jpg", "deep/a.png"):
        plain_image(photo.parent / name, "black", (192, 96))
    (photo.parent / "torn.png").write_bytes(photo.read_bytes()[:40])
    out = tmp_path / "out"
    entries = edge.json("detect", model, photo.parent, "--output", out, code=2)
    drawn = sorted(str(path.relative_to(out)) for path in out.rglob("*.jpg"))
    pixels = np.asarray(Image.open(out / "deep/a-boxes.jpg").convert("L"))

    assert [len(entry["detections"]) for entry in entries] == [2, 2, 0, 2]
    assert drawn == ["a.jpg-boxes.jpg", "a.png-boxes.jpg", "deep/a-boxes.jpg"]
    assert pixels[64, 60] > 80 > pixels[45, 60]


def test_a_drawing_never_replaces_an_image(edge, model, photo):
    precious = plain_image(photo.with_name("a-boxes.jpg"), "red")
    before = precious.read_bytes()

    assert (
        "would replace"
        in edge("detect", model, photo.parent, "--output", photo.parent, code=2).stderr
    )
    assert precious.read_bytes() == before


def test_the_camera_is_asked_for_an_undistorted_scene(edge, model, tmp_path):
    edge.use_double("camera")
    frames = edge.json("detect", model, "--source", "camera", "--frames", 2, "--output", tmp_path)
    width, height = Image.open(tmp_path / "frame-000002-boxes.jpg").size

    assert [len(frame["detections"]) for frame in frames] == [2, 2]
    assert width / height == pytest.approx(4 / 3, rel=0.03)


def test_each_command_points_to_the_other(edge, model, photo, tmp_path):
    classifier = channel_onnx(tmp_path / "c.onnx")

    assert "Use `edge detect`" in edge("classify", model, photo, code=2).stderr
    assert "Use `edge classify`" in edge("detect", classifier, photo, code=2).stderr


def test_what_gives_no_answers_is_still_timed(edge, model, tmp_path):
    bare = planted_onnx(tmp_path / "bare.onnx", head("yolox"))
    maps = planted_onnx(tmp_path / "maps.onnx", np.zeros((1, 21, 8, 8), "f4"))
    rows = edge.json("run", model, bare, maps, *BRIEF, "--source", "pattern")["results"]

    assert sorted(row["task"] for row in rows) == ["detect", "detect", "other"]
    assert all(row["throughput_ips"]["value"] > 0 for row in rows)
    assert all((row["stages_ms"]["nms"] > 0) == (row["task"] == "detect") for row in rows)
    assert "(a guess)" in edge("model", "inspect", bare).stdout


def test_the_live_view_counts_only_boxes_that_can_be_trusted(model, tmp_path):
    def summary(target):
        detector = Detector(read(target), 1)
        detector.infer()
        return detector.summary(detector.suppress(detector.decode()))

    assert summary(model) == ("2 objects: dog, cat", pytest.approx(0.9))
    assert summary(planted_onnx(tmp_path / "bare.onnx", head("yolov8"))) == (None, None)
