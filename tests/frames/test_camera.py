import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from support.colours import QUICKLY, colour_model


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path / "m.onnx")


@pytest.fixture
def camera(edge, tmp_path):
    """Plugs in the double, and returns a function that reads its log."""
    log = tmp_path / "camera.log"
    log.touch()
    edge.use_double("camera", FAKE_CAMERA_LOG=log)
    return lambda event: [
        entry for entry in map(json.loads, log.read_text().splitlines()) if entry["event"] == event
    ]


def frames_from(edge, tmp_path, code):
    """Runs `code`, which sets `frames`, where the double is the camera."""
    script = f"from edge.frames.source import *\n{code}\nnp.save('{tmp_path}/frames.npy', frames)"
    subprocess.run([sys.executable, "-P", "-c", script], env=edge.env, check=True, timeout=120)
    return np.load(tmp_path / "frames.npy")


def one_frame(arguments):
    opening = f"with open_stream('camera', (640, 480), {arguments}) as stream"
    return f"{opening}: stream.settle(); frames = stream.read()[0]"


@pytest.mark.parametrize(
    ("kind", "messages"),
    [
        ("none", ["no camera was found", "rpicam-hello --list-cameras"]),
        ("busy", ["in use by another program"]),
        ("forbidden", ["/dev/dma_heap/vidbuf_cached", "usermod -aG video"]),
        ("numpy-clash", ["picamera2 does not load", "system's numpy"]),
    ],
)
def test_a_named_camera_that_fails_gets_exit_1_and_the_fix(edge, camera, model, kind, messages):
    edge.env["FAKE_CAMERA"] = kind
    result = edge("run", model, "--source", "camera", code=1)
    assert all(message in result.stderr for message in messages), result.stderr
    assert edge.json("history") == []


@pytest.mark.parametrize(("kind", "frames"), [("imx219", "camera"), ("busy", "pattern")])
def test_the_default_source_is_a_free_camera_and_is_named(edge, camera, model, kind, frames):
    edge.env["FAKE_CAMERA"] = kind
    assert edge.json("run", model, *QUICKLY)["frames"] == frames
    assert len(camera("close")) == len(camera("start"))


@pytest.mark.parametrize("given", ["BGR888", "RGB888", "XBGR8888", "XRGB8888", "YUYV"])
def test_red_is_in_channel_0_of_three_with_exposure_settled(edge, camera, tmp_path, given):
    edge.env["FAKE_CAMERA_FORMAT"] = given
    pool = frames_from(edge, tmp_path, "frames = take_frames('camera', (64, 48), 8)")
    assert pool.shape == (8, 48, 64, 3)
    assert np.abs(pool - np.array([255, 0, 0])).max() <= 2
    assert [entry["held"] for entry in camera("close")] == [0]


@pytest.mark.parametrize("kind", ["vimc", "usb"])
def test_a_camera_with_no_controls_still_streams(edge, camera, model, kind):
    edge.env["FAKE_CAMERA"] = kind
    rows = edge.json("run", model, "--source", "camera", "--fps", "10", *QUICKLY)["results"]
    assert [row["images"] > 0 for row in rows] == [True, True]


@pytest.mark.parametrize(("kind", "mode"), [("imx219", [1640, 1232]), ("imx708", [2304, 1296])])
def test_a_small_model_sees_the_whole_scene(edge, camera, tmp_path, kind, mode):
    scene = np.zeros((600, 800, 3), np.uint8)
    scene[:, :16], scene[:, -16:] = (0, 255, 0), (0, 0, 255)
    Image.fromarray(scene).save(tmp_path / "scene.png")
    edge.env |= {"FAKE_CAMERA": kind, "FAKE_CAMERA_SCENE": str(tmp_path / "scene.png")}
    frame = frames_from(edge, tmp_path, one_frame("30, (224, 224)"))
    assert frame.shape == (224, 224, 3)
    assert (tuple(frame[112, 0]), tuple(frame[112, -1])) == ((0, 255, 0), (0, 0, 255))
    assert [(entry["mode"], entry["queue"]) for entry in camera("start")] == [(mode, False)]


def test_a_model_that_crops_gets_an_undistorted_middle(edge, camera, tmp_path):
    colour_model(tmp_path / "m.onnx")
    flags = ("--source", "camera", "--fps", "10", "--resize", "crop")
    edge("run", tmp_path / "m.onnx", *flags, *QUICKLY)
    assert camera("start")[-1]["crop"] == [408, 0, 2464, 2464]


@pytest.mark.parametrize(("side", "given"), [(299, 300), (32, 128)])
def test_the_output_size_is_one_that_the_isp_can_make(edge, camera, tmp_path, side, given):
    assert frames_from(edge, tmp_path, one_frame(f"30, ({side}, {side})")).shape[:2] == (given,) * 2


@pytest.mark.parametrize(("fps", "sensor_fps", "paces"), [(5, 5, 1), (0.2, 2, 0), (99, 41.85, 0)])
def test_the_sensor_runs_at_the_streams_rate_if_it_can(
    edge, camera, tmp_path, fps, sensor_fps, paces
):
    code = f"with open_stream('camera', (640, 480), {fps}) as s: frames = s.paces_itself"
    assert frames_from(edge, tmp_path, code) == paces
    assert camera("start")[0]["fps"] == sensor_fps


def test_a_stall_fails_the_stream_row_only_and_the_camera_closes(edge, camera, model):
    edge.env["FAKE_CAMERA_STALL_AFTER"] = "10"
    flags = ("--source", "camera", "--fps", "30", "--rounds", "1", "--seconds", "1")
    peak, stream = edge.json("run", model, *flags, code=1)["results"]
    assert peak["images"] > 0
    assert (stream["status"], stream["throughput_ips"]) == ("failed", None)
    assert "the camera stalled" in " ".join(stream["problems"])
    assert len(camera("close")) == len(camera("start"))


def test_a_stop_that_never_returns_does_not_hold_the_process(edge, camera, tmp_path):
    edge.env["FAKE_CAMERA_STOP_HANGS"] = "1"
    assert frames_from(edge, tmp_path, one_frame("30")).shape == (480, 640, 3)
    assert camera("close") == []


def test_sigterm_ends_a_run_whose_camera_will_not_stop(edge, camera, model):
    edge.env["FAKE_CAMERA_STOP_HANGS"] = "1"
    flags = ("--source", "camera", "--fps", "30", "--rounds", "999", "--seconds", "0.3")
    with edge.start("run", model, *flags, "--quiet") as run:
        try:
            while len(camera("start")) < 3 and run.poll() is None:
                time.sleep(0.1)
            run.send_signal(signal.SIGTERM)
            run.communicate(timeout=60)
        finally:
            run.kill()
    document = json.loads(edge("report", "--format", "json").stdout)
    assert document["status"] == "interrupted"
    assert document["results"][0]["images"] > 0
