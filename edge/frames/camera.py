"""The Pi's camera, through picamera2. Every wait is bounded."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cv2

from edge.errors import DeviceError
from edge.frames.stream import Frame, Size, Stream

STALL_S = 5.0
CLOSE_S = 3.0

_DEFAULT_FPS = 30.0
# libcamera drops several frames at the start, which takes too long at a lower rate than this.
_MIN_SENSOR_FPS = 2.0
_START_FRAMES = 10
_SETTLE_S = 1.5
_AE_CONVERGED = 2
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
        suspended_s = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
        return frame, stamp_ns / 1e9 - suspended_s

    def settle(self) -> None:
        """Lets automatic exposure converge, where the camera has it."""
        _, metadata = self._capture()
        deadline_s = time.monotonic() + _SETTLE_S
        while "ExposureTime" in metadata and time.monotonic() < deadline_s:
            if metadata.get("AeLocked") or metadata.get("AeState") == _AE_CONVERGED:
                return
            _, metadata = self._capture()

    def close(self) -> None:
        """A camera that has come loose can block here for ever, so a thread does the waiting."""
        closer = threading.Thread(target=_close, args=(self._camera,), daemon=True)
        closer.start()
        closer.join(CLOSE_S)

    def _start(self, size: Size, fps: float, stretch: bool) -> None:
        camera = self._camera
        mode = _full_field_mode(camera, size, fps)
        sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]} if mode else {}
        main = {"format": _FORMAT, "size": _output_size(size, mode["size"] if mode else size)}
        camera.configure(
            camera.create_video_configuration(main=main, sensor=sensor, buffer_count=4, queue=False)
        )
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
        camera.set_controls(controls)
        camera.start()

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
    except Exception as error:  # its compiled parts fail in several ways
        raise DeviceError(_import_problem(error)) from None
    with _explained():
        if not Picamera2.global_camera_info():
            raise DeviceError(
                f"no camera was found. {_CHECK_CABLE} Only the group video can see one."
            )
        return Picamera2()


def _import_problem(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"no camera can be used, as {error.name} is not installed. Run `sudo apt install "
            "python3-picamera2`, and make the virtual environment with --system-site-packages."
        )
    return (
        f"picamera2 does not load ({error}). It needs the system's numpy, which one from pip "
        "hides: run install.sh again, or `pip uninstall numpy` in the virtual environment."
    )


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


def _full_field_mode(camera: Any, size: Size, fps: float) -> dict[str, Any] | None:
    """The smallest sensor mode that sees the whole scene. Left alone, libcamera takes a crop."""
    if not {"ScalerCrop", "FrameDurationLimits", "ExposureTime"} <= set(camera.camera_controls):
        return None  # sensor_modes needs all three
    modes = [mode for mode in camera.sensor_modes if "crop_limits" in mode]
    widest = max((math.prod(mode["crop_limits"][2:]) for mode in modes), default=0)
    return min(
        (mode for mode in modes if math.prod(mode["crop_limits"][2:]) >= 0.95 * widest),
        key=lambda mode: (
            max(size[0] / mode["size"][0], size[1] / mode["size"][1], 1),
            max(fps - mode["fps"], 0),
            math.prod(mode["size"]),
            -mode["bit_depth"],
        ),
        default=None,
    )


def _output_size(size: Size, sensor_size: Size) -> Size:
    """`size`, or the least multiple of it that the ISP can scale down to, with even sides."""
    least = [max(_MIN_SIDE, side / _MAX_DOWNSCALE) for side in sensor_size]
    factor = math.ceil(max(least[0] / size[0], least[1] / size[1]))
    width, height = (factor * side for side in size)
    return width + width % 2, height + height % 2


def _close(camera: Any) -> None:
    with suppress(Exception):  # the frames are taken, or the real cause is already on its way up
        camera.cancel_all_and_flush()  # stopping waits behind a capture that timed out
        camera.close()
