import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.board import build_sysfs
from support.colours import QUICKLY, colour_model

from edge.config.suite import Options
from edge.errors import DeviceError
from edge.frames.camera import CameraStream, NoCameraError
from edge.frames.source import choose_source, first_frame, open_stream, take_frames

DOUBLE = Path(__file__).parents[1] / "doubles/camera"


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


@pytest.fixture
def plug_in(camera, tmp_path, monkeypatch):
    """The same double, in this process. Keywords are its FAKE_CAMERA_ settings."""

    def plug(kind="imx219", **settings):
        monkeypatch.setenv("FAKE_CAMERA", kind)
        for name, value in {"LOG": tmp_path / "camera.log", **settings}.items():
            monkeypatch.setenv(f"FAKE_CAMERA_{name}", str(value))

    monkeypatch.syspath_prepend(DOUBLE)
    yield plug
    for name in [name for name in sys.modules if name.startswith("picamera2")]:
        del sys.modules[name]


def settled_frame(size):
    with CameraStream(size, 30) as stream:
        stream.settle()
        return stream.read()[0]


@pytest.mark.parametrize(
    ("kind", "settings", "messages"),
    [
        ("none", {}, ["no camera was found", "rpicam-hello --list-cameras"]),
        ("busy", {}, ["in use by another program"]),
        ("forbidden", {}, ["/dev/dma_heap/vidbuf_cached", "usermod -aG video"]),
        ("numpy-clash", {}, ["picamera2 does not load", "system's numpy"]),
        ("imx219", {"OLD": 1}, ["older than 0.3.20", "apt full-upgrade"]),
    ],
)
def test_a_camera_that_fails_is_explained_whether_named_or_not(plug_in, kind, settings, messages):
    plug_in(kind, **settings)
    with pytest.raises(DeviceError) as named:
        choose_source(Options(source="camera"))
    assert all(message in str(named.value) for message in messages), named.value
    assert isinstance(named.value, NoCameraError) == (kind == "none")
    source, note = choose_source(Options())
    assert source == "pattern"
    assert "in place of the camera" in note and str(named.value) in note


def test_without_picamera2_there_is_no_camera(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(NoCameraError, match="apt install python3-picamera2"):
        first_frame("camera")


def test_a_named_camera_that_fails_gets_exit_1_and_stores_nothing(edge, camera, model):
    edge.env["FAKE_CAMERA"] = "busy"
    assert "in use by another program" in edge("run", model, "--source", "camera", code=1).stderr
    assert edge.json("history") == []


@pytest.mark.parametrize(("kind", "frames"), [("imx219", "camera"), ("busy", "pattern")])
def test_the_default_source_is_a_free_camera_and_is_named(edge, camera, model, kind, frames):
    build_sysfs(edge.sysfs)
    edge.env["FAKE_CAMERA"] = kind
    assert edge.json("run", model, *QUICKLY)["frames"] == frames
    report = " ".join(edge("report").stdout.split())
    assert ("in use by another program" in report) == (kind == "busy")
    assert len(camera("close")) == len(camera("start"))


@pytest.mark.parametrize("given", ["BGR888", "RGB888", "XBGR8888", "XRGB8888", "YUYV"])
def test_red_is_in_channel_0_of_three_with_exposure_settled(plug_in, camera, given):
    plug_in(FORMAT=given)
    pool = take_frames("camera", (64, 48), 8)
    assert pool.shape == (8, 48, 64, 3)
    assert np.abs(pool - np.array([255, 0, 0])).max() <= 2
    assert [entry["held"] for entry in camera("close")] == [0]


@pytest.mark.parametrize("kind", ["vimc", "usb"])
@pytest.mark.parametrize("size", [(32, 32), (128, 128), (224, 224), (299, 299), (640, 480)])
def test_a_camera_that_rounds_sizes_down_gives_no_less_than_was_asked(plug_in, kind, size):
    plug_in(kind)
    height, width, _ = settled_frame(size).shape
    assert width >= size[0] and height >= size[1]
    if kind == "usb":
        least = {32: (160, 120), 128: (176, 144), 224: (320, 240), 299: (640, 360), 640: size}
        assert (width, height) == least[size[0]]


def test_frames_beyond_a_usb_cameras_largest_are_said_to_be_enlarged(plug_in):
    plug_in("usb")
    assert choose_source(Options()) == ("camera", None)
    source, note = choose_source(Options(frame_size=(1920, 1080)))
    assert source == "camera"
    assert "--frame-size 1280x720" in note


def test_a_camera_with_no_controls_still_streams(edge, camera, model):
    edge.env["FAKE_CAMERA"] = "usb"
    rows = edge.json("run", model, "--source", "camera", "--fps", "10", *QUICKLY)["results"]
    assert [row["images"] > 0 for row in rows] == [True, True]


@pytest.mark.parametrize(
    ("kind", "mode", "configurations"),
    [("imx219", [1640, 1232], 1), ("imx708", [2304, 1296], 1), ("cropping", [2560, 1920], 2)],
)
def test_a_small_model_sees_the_whole_scene_in_focus(
    plug_in, camera, tmp_path, kind, mode, configurations
):
    scene = np.zeros((600, 800, 3), np.uint8)
    scene[:, :16], scene[:, -16:] = (0, 255, 0), (0, 0, 255)
    Image.fromarray(scene).save(tmp_path / "scene.png")
    plug_in(kind, SCENE=tmp_path / "scene.png")
    frame = settled_frame((224, 224))
    assert frame.shape == (224, 224, 3)
    assert (tuple(frame[112, 0]), tuple(frame[112, -1])) == ((0, 255, 0), (0, 0, 255))
    assert [(entry["mode"], entry["queue"]) for entry in camera("start")] == [(mode, False)]
    assert len(camera("configure")) == configurations


def test_a_frame_larger_than_the_binned_mode_comes_from_the_whole_sensor(plug_in, camera):
    plug_in("imx219")
    assert first_frame("camera", (1920, 1080)).shape == (1080, 1920, 3)
    assert camera("start")[0]["mode"] == [3280, 2464]


def test_a_model_that_crops_gets_an_undistorted_middle(edge, camera, tmp_path):
    colour_model(tmp_path / "m.onnx")
    flags = ("--source", "camera", "--fps", "10", "--resize", "crop")
    edge("run", tmp_path / "m.onnx", *flags, *QUICKLY)
    assert camera("start")[-1]["crop"] == [408, 0, 2464, 2464]


@pytest.mark.parametrize(("side", "given"), [(299, 300), (32, 128)])
def test_the_output_size_is_one_that_the_isp_can_make(plug_in, side, given):
    plug_in()
    assert settled_frame((side, side)).shape[:2] == (given, given)


@pytest.mark.parametrize(("fps", "sensor_fps", "paces"), [(5, 5, 1), (0.2, 2, 0), (99, 41.85, 0)])
def test_the_sensor_runs_at_the_streams_rate_if_it_can(plug_in, camera, fps, sensor_fps, paces):
    plug_in()
    with open_stream("camera", (640, 480), fps) as stream:
        assert stream.paces_itself == paces
    assert camera("start")[0]["fps"] == sensor_fps


def test_a_stall_fails_the_stream_row_only_and_the_camera_closes(edge, camera, model):
    edge.env["FAKE_CAMERA_STALL_AFTER"] = "10"
    flags = ("--source", "camera", "--fps", "30", "--rounds", "1", "--seconds", "1")
    peak, stream = edge.json("run", model, *flags, code=1)["results"]
    assert peak["images"] > 0
    assert (stream["status"], stream["throughput_ips"]) == ("failed", None)
    assert "the camera stalled" in " ".join(stream["problems"])
    assert len(camera("close")) == len(camera("start"))


def test_a_stop_that_never_returns_does_not_hold_the_process(edge, camera):
    edge.env["FAKE_CAMERA_STOP_HANGS"] = "1"
    script = "from edge.frames.source import first_frame; first_frame('camera')"
    subprocess.run([sys.executable, "-P", "-c", script], env=edge.env, check=True, timeout=120)
    assert len(camera("start")) == 1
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
