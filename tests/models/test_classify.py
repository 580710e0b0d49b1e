import json
import signal

import cv2
import numpy as np
import pytest
from scipy.special import softmax
from support.networks import channel_onnx, channel_tflite, node, plain_image

UNIT = ("--normalize", "unit")
ODD_NAME = '=1+1 <i>"[bold]é'


@pytest.fixture
def model(tmp_path):
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    return channel_onnx(tmp_path / "m.onnx")


@pytest.fixture
def teal(tmp_path):
    """Its logits are 0, 2 and 1.6."""
    return plain_image(tmp_path / "teal.png", (0, 51, 41))


def test_top_and_threshold(edge, model, teal):
    wanted = softmax(np.array([0, 51, 41]) / 25.5)
    (entry,) = edge.json("classify", model, teal, *UNIT, "--top", 9)
    assert entry == {
        "image": str(teal),
        "predictions": [
            {"index": 1, "label": "green", "confidence": pytest.approx(wanted[1], rel=1e-4)},
            {"index": 2, "label": "blue", "confidence": pytest.approx(wanted[2], rel=1e-4)},
        ],
    }
    assert edge.json("classify", model, teal, *UNIT, "--threshold", 0.9)[0]["predictions"] == []
    result = edge("classify", model, teal, *UNIT, "--top", 3)
    assert [line.split("%")[1].strip() for line in result.stdout.splitlines()] == [
        "green",
        "blue",
        "red (below threshold)",
    ]
    assert not result.stderr


def test_unknown_scaling_stops_and_names_the_flag(edge, model, teal):
    assert "--normalize" in edge("classify", model, teal, code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "--source camera"),
        ("teal.png --source camera", "either"),
        ("absent.jpg", "absent.jpg does not exist"),
        ("home", "holds no images"),
        ("teal.png --threshold 30", "from 0 to 1"),
        ("teal.png --threshold nan", "from 0 to 1"),
        ("teal.png --frames 2", "camera or a video"),
        ("clip.MP4", "Put --source before it"),
        ("--source m.onnx", "not an image or a video"),
    ],
)
def test_bad_usage(edge, model, teal, tmp_path, arguments, words):
    result = edge("classify", model, *arguments.split(), *UNIT, "--json", code=2, cwd=tmp_path)
    assert words in result.stderr
    assert not result.stdout


def test_an_unreadable_image_is_named_and_the_rest_are_labelled(edge, model, teal, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8 cut")
    plain_image(tmp_path / "z\udcff.png", (255, 0, 0))
    broken, first, last = edge.json("classify", model, tmp_path, *UNIT, code=2)
    assert broken["predictions"] == []
    assert "broken.jpg" in broken["error"]
    assert [entry["predictions"][0]["label"] for entry in (first, last)] == ["green", "red"]


def test_scores_that_are_not_numbers_are_no_answer(edge, tmp_path):
    after = [node("Div", ["logits", "logits"], ["y"])]
    path = channel_onnx(tmp_path / "m.onnx", after=after, outputs={"y": [1, 3]})
    black = plain_image(tmp_path / "black.png", (0, 0, 0))
    (entry,) = edge.json("classify", path, black, *UNIT, code=2)
    assert "not numbers" in entry["error"]


def test_a_label_stays_text(edge, model, teal, tmp_path):
    (tmp_path / "labels.txt").write_text(f"\x1b[2Jred\n{ODD_NAME}\nblue")
    for command in (("classify", model, teal, *UNIT, "--top", 3), ("model", "inspect", model)):
        text = edge(*command).stdout
        assert ODD_NAME in text
        assert "\x1b" not in text


def test_a_folder_of_different_models_is_not_guessed_from(edge, model, teal, tmp_path):
    channel_onnx(tmp_path / "other.onnx")
    assert "several models" in edge("classify", tmp_path, teal, *UNIT, code=2).stderr


def test_a_folder_may_be_named_after_its_video(edge, model, tmp_path):
    (tmp_path / "clip.mp4").mkdir()
    plain_image(tmp_path / "clip.mp4/1.png", (255, 0, 0))
    (entry,) = edge.json("classify", model, tmp_path / "clip.mp4", *UNIT)
    assert entry["predictions"][0]["label"] == "red"


def test_a_video_is_labelled_once_through(edge, model, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (64, 48))
    for blue_green_red in [(0, 0, 255), (255, 0, 0), (0, 255, 0)]:
        video.write(np.full((48, 64, 3), blue_green_red, np.uint8))
    video.release()
    entries = edge.json("classify", model, "--source", tmp_path / "v.avi", *UNIT)
    assert [entry["predictions"][0]["label"] for entry in entries] == ["red", "blue", "green"]


@pytest.mark.parametrize("build", [channel_onnx, channel_tflite])
@pytest.mark.parametrize("camera", [{}, {"FAKE_CAMERA_FORMAT": "RGB888"}])
def test_a_red_scene_is_a_red_png_to_the_model(edge, tmp_path, build, camera):
    edge.use_double("camera", **camera)
    path = build(tmp_path / "m.model")
    flags = ("--mean", "0", "--std", "2550", "--top", 3, "--threshold", 0)
    (wanted,) = edge.json("classify", path, plain_image(tmp_path / "r.png", (255, 0, 0)), *flags)
    frames = edge.json("classify", path, "--source", "camera", "--frames", 2, *flags)
    assert wanted["predictions"][0]["index"] == 0
    assert [frame["predictions"] for frame in frames] == [wanted["predictions"]] * 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_live_holds_the_bench_and_ends_with_whole_json(edge, model, monkeypatch, ending):
    from edge.bench.lock import bench_is_busy

    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    edge.use_double("camera")
    with edge.start("classify", model, "--source", "camera", *UNIT, "--json") as process:
        first_line = process.stdout.readline()
        was_busy = bench_is_busy()
        process.send_signal(ending)
        entries = json.loads(first_line + process.stdout.read())
    assert (was_busy, bench_is_busy(), process.returncode) == (True, False, 0)
    assert {entry["predictions"][0]["label"] for entry in entries} == {"red"}


def test_no_camera(edge, model):
    edge.use_double("camera", FAKE_CAMERA="none")
    result = edge("classify", model, "--source", "camera", *UNIT, code=1)
    assert "no camera" in result.stderr.lower()
