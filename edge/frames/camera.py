"""The Pi's camera, through picamera2. Every wait is bounded."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cv2

from edge.board.cpu import suspended_s
from edge.errors import DeviceError
from edge.frames.stream import Frame, Size, Stream

os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")

STALL_S = 5.0
CLOSE_S = 3.0

_DEFAULT_FPS = 30.0
# libcamera drops several frames at the start, which takes too long at a lower rate than this.
_MIN_SENSOR_FPS = 2.0
_START_FRAMES = 10
_SETTLE_S = 3.0
_AE_CONVERGED = 2
_AF_CONTINUOUS = 2
_AF_ENDED = (2, 3)  # focused, failed
_MIN_BINNED_WIDTH = 1200  # the Pi's sensors crop in their modes below this
_WHOLE_SCENE = 0.95  # of the sensor's area
_SIZE_STEP = 1.1
_MAX_DOWNSCALE = 16
_MIN_SIDE = 64

# libcamera names formats by their little-endian word, so BGR888 holds the bytes R, G, B.
_FORMAT = "BGR888"
_CONVERSIONS = {
    "BGR888": None,
    "MJPEG": None,
    "RGB888": cv2.COLOR_BGR2RGB,
    "XBGR8888": cv2.COLOR_RGBA2RGB,
    "XRGB8888": cv2.COLOR_BGRA2RGB,
    "YUYV": cv2.COLOR_YUV2RGB_YUYV,
    "UYVY": cv2.COLOR_YUV2RGB_UYVY,
}
_CHECK_CABLE = "Check its cable with the board off, then try `rpicam-hello --list-cameras`."


class NoCameraError(DeviceError):
    """There is no camera or no picamera2, as opposed to one that fails."""


class CameraStream(Stream):
    """Frames of about `size`: the whole scene if `stretch`, else its middle, undistorted."""

    def __init__(self, size: Size, fps: float | None = None, stretch: bool = True):
        self._camera = _open_camera()
        try:
            with _explained():
                self._start(size, fps or _DEFAULT_FPS, stretch)
        except BaseException:
            self.close()
            raise
        self.paces_itself = self._sensor_fps == fps
        self._wait_s = 2 * STALL_S + _START_FRAMES / _MIN_SENSOR_FPS

    def read(self) -> tuple[Frame, float | None]:
        frame, metadata = self._capture()
        stamp_ns = metadata.get("SensorTimestamp")
        if not stamp_ns:
            return frame, None
        # The stamp is on the boot clock, which runs ahead of the monotonic one after a suspend.
        return frame, stamp_ns / 1e9 - suspended_s()

    def settle(self) -> None:
        """Lets automatic exposure and focus converge, where the camera has them."""
        _, metadata = self._capture()
        deadline_s = time.monotonic() + _SETTLE_S
        while not self._has_settled(metadata) and time.monotonic() < deadline_s:
            _, metadata = self._capture()

    def close(self) -> None:
        """A camera that has come loose can block here for ever, so a thread does the waiting."""
        closer = threading.Thread(target=_close, args=(self._camera,), daemon=True)
        closer.start()
        closer.join(CLOSE_S)

    def _start(self, size: Size, fps: float, stretch: bool) -> None:
        camera = self._camera
        if {"ScalerCrop", "FrameDurationLimits"} <= set(camera.camera_controls):
            _configure_whole_scene(camera, size)
        else:
            _configure_at_least(camera, size)
        self._format = camera.camera_configuration()["main"]["format"]
        if self._format not in _CONVERSIONS:
            raise DeviceError(
                f"the camera gives {self._format} frames, not RGB. Use a Raspberry Pi camera, "
                "or record a video and give that to --source."
            )
        limits = camera.camera_controls  # (least, most, default), for the mode just set
        controls: dict[str, object] = {}
        self._sensor_fps = None
        if durations_us := limits.get("FrameDurationLimits"):
            slowest, fastest = max(1e6 / durations_us[1], _MIN_SENSOR_FPS), 1e6 / durations_us[0]
            self._sensor_fps = min(max(fps, slowest), fastest)
            controls["FrameDurationLimits"] = (round(1e6 / self._sensor_fps),) * 2
        if stretch and "ScalerCrop" in limits:
            controls["ScalerCrop"] = limits["ScalerCrop"][1]
            if "ScalerCrops" in limits:  # configure() sets this one, and it wins over the other
                controls["ScalerCrops"] = [limits["ScalerCrop"][1]]
        # Camera Module 3 would otherwise stay focused at 1 m.
        self._focuses = "AfMode" in limits and limits["AfMode"][1] >= _AF_CONTINUOUS
        if self._focuses:
            controls["AfMode"] = _AF_CONTINUOUS
        camera.set_controls(controls)
        camera.start()

    def _has_settled(self, metadata: dict[str, Any]) -> bool:
        if self._focuses and metadata.get("AfState") not in _AF_ENDED:
            return False
        has_converged = metadata.get("AeLocked") or metadata.get("AeState") == _AE_CONVERGED
        return "ExposureTime" not in metadata or bool(has_converged)

    def _capture(self) -> tuple[Frame, dict[str, Any]]:
        with _explained():
            try:
                request = self._camera.capture_request(wait=self._wait_s)
            except TimeoutError:
                stall = f"the camera stalled: no frame for {self._wait_s:g} s."
                raise DeviceError(f"{stall} {_CHECK_CABLE}") from None
            try:
                frame, metadata = request.make_array("main"), request.get_metadata()
            finally:
                request.release()
        self._wait_s = STALL_S
        conversion = _CONVERSIONS[self._format]
        if conversion is not None:
            frame = cv2.cvtColor(frame, conversion)
        return frame, metadata


def _open_camera() -> Any:
    try:
        from picamera2 import Picamera2
    except ModuleNotFoundError as error:
        raise NoCameraError(
            f"the camera's library {error.name} is not installed. Run `sudo apt install "
            "python3-picamera2`, then `make run` or install.sh again. A virtual environment of "
            "your own needs --system-site-packages."
        ) from None
    except Exception as error:  # its compiled parts fail in several ways
        raise DeviceError(
            f"picamera2 does not load ({error}). It needs the system's numpy, which one from pip "
            "hides: run install.sh again, or `pip uninstall numpy` in the virtual environment."
        ) from None
    # This method came in the same release as a time limit on captures.
    if not hasattr(Picamera2, "cancel_all_and_flush"):
        raise DeviceError(
            "picamera2 is older than 0.3.20, and cannot give up on a camera that has stalled. "
            "Run `sudo apt update && sudo apt full-upgrade`."
        )
    with _explained():
        if not Picamera2.global_camera_info():
            raise NoCameraError(
                f"no camera was found. {_CHECK_CABLE} Your login must be in the group video."
            )
        return Picamera2()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except Exception as error:  # libcamera's bindings raise many kinds, and they vary by version
        cause = error.__cause__ or error
        if isinstance(cause, PermissionError):
            raise DeviceError(
                f"the camera needs {cause.filename or '/dev/dma_heap'}, which belongs to the group "
                "video. Run `sudo usermod -aG video $USER` and log in again."
            ) from None
        if "busy" in str(cause).lower() or "acquire" in str(cause).lower():
            raise DeviceError(
                "the camera is in use by another program. Stop that one (`fuser -v /dev/media*` "
                "names it), or give --source a folder of photos."
            ) from None
        raise DeviceError(f"the camera failed ({cause}). {_CHECK_CABLE}") from None


def _configure(camera: Any, size: Size, sensor_size: Size | None = None) -> None:
    main = {"format": _FORMAT, "size": size}
    sensor = {"output_size": sensor_size} if sensor_size else {}
    camera.configure(
        camera.create_video_configuration(main=main, sensor=sensor, buffer_count=4, queue=False)
    )


def _configure_whole_scene(camera: Any, size: Size) -> None:
    """Takes a binned sensor mode that sees the whole scene. Left alone, libcamera takes a crop.

    Reading `sensor_modes` would configure the camera once for each mode, in every window.
    """
    width, height = camera.sensor_resolution
    for binning in (4, 2):
        binned = width // binning, height // binning
        if binned[0] >= _MIN_BINNED_WIDTH and _covers(binned, size):
            _configure(camera, _output_size(size, binned), binned)
            seen = camera.camera_controls["ScalerCrop"][1]  # x, y, width, height
            if math.prod(seen[2:]) >= _WHOLE_SCENE * width * height:
                return
    _configure(camera, _output_size(size, (width, height)), (width, height))


def _configure_at_least(camera: Any, size: Size) -> None:
    """A USB camera rounds down to one of its few sizes, so ask for more until one will do."""
    asked = _output_size(size, size)
    while True:
        _configure(camera, asked)
        given = camera.camera_configuration()["main"]["size"]
        if _covers(given, size) or _covers(asked, camera.sensor_resolution):
            return
        asked = _even(asked[0] * _SIZE_STEP), _even(asked[1] * _SIZE_STEP)


def _covers(size: Size, other: Size) -> bool:
    return size[0] >= other[0] and size[1] >= other[1]


def _even(side: float) -> int:
    return 2 * math.ceil(side / 2)


def _output_size(size: Size, sensor_size: Size) -> Size:
    """`size`, or the least multiple of it that the ISP can scale down to, with even sides."""
    least = [max(_MIN_SIDE, side / _MAX_DOWNSCALE) for side in sensor_size]
    factor = math.ceil(max(least[0] / size[0], least[1] / size[1]))
    return _even(factor * size[0]), _even(factor * size[1])


def _close(camera: Any) -> None:
    with suppress(Exception):  # the frames are taken, or the real cause is already on its way up
        camera.cancel_all_and_flush()  # stopping waits behind a capture that timed out
        camera.close()
