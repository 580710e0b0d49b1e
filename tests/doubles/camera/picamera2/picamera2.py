import atexit
import json
import math
import os
import threading
import time
from pathlib import Path

from picamera2 import optics

DARK_S = 0.1  # until automatic exposure has converged
FOCUS_S = 0.2  # until continuous focus has found the scene


def _setting(name, default=""):
    return os.environ.get(f"FAKE_CAMERA_{name}", default)


def _is_unplugged():
    return bool(_setting("UNPLUGGED")) and Path(_setting("UNPLUGGED")).exists()


def _log(**event):
    if _setting("LOG"):
        with Path(_setting("LOG")).open("a") as file:
            print(json.dumps(event), file=file)


class CompletedRequest:
    def __init__(self, camera, frame, metadata):
        self._camera, self._frame, self._metadata = camera, frame, metadata

    def make_array(self, name):
        if name != "main" or self._frame is None:
            raise RuntimeError(f"Stream {name!r} is not defined")
        return self._frame.copy()

    def get_metadata(self):
        assert self._frame is not None
        return self._metadata

    def release(self):
        if self._frame is None:
            raise RuntimeError("CompletedRequest: lock now has negative ref_count")
        self._frame = None
        self._camera.held -= 1


class Picamera2:
    @staticmethod
    def global_camera_info():
        kind = os.environ.get("FAKE_CAMERA", "imx219")
        return [] if kind == "none" or _is_unplugged() else [{"Model": kind, "Id": "/0", "Num": 0}]

    def __init__(self, camera_num=0):
        self.is_open = self.started = self._job_pending = False
        self._kind = self.global_camera_info()[camera_num]["Model"]
        if self._kind == "busy":
            cause = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from cause
        self._modes = optics.MODES.get(self._kind, [])
        self._mode = self._modes[-1] if self._modes else None
        self.sensor_resolution = self._mode["size"] if self._mode else optics.USB_SIZES[-1]
        self._config, self._controls = {}, {}
        self.held = self._captured = 0
        self.is_open = True
        atexit.register(self.close)
        if self._kind == "forbidden":
            raise PermissionError(13, "Permission denied", "/dev/dma_heap/vidbuf_cached")

    def __del__(self):
        self.close()

    @property
    def camera_controls(self):
        if not self._mode:
            return {"Brightness": (-1.0, 1.0, 0.0)}
        whole = self._mode["crop_limits"]
        default = optics.middle(whole, self._config["main"]["size"]) if self._config else whole
        focus = {"AfMode": (0, 2, 0)} if self._kind == "imx708" else {}
        return focus | {
            "FrameDurationLimits": (round(1e6 / self._mode["fps"]), 11_767_556, None),
            "ExposureTime": (75, 11_766_829, None),
            "ScalerCrop": ((0, 0, 64, 64), whole, default),
            "ScalerCrops": (default, (0, 0, 0, 0), default),
        }

    @property
    def sensor_modes(self):
        if self._kind == "vimc":
            raise KeyError("FrameDurationLimits")
        for mode in self._modes:
            self.configure(self.create_video_configuration(sensor={"output_size": mode["size"]}))
        return self._modes or [{"format": "YUYV"}]

    def create_video_configuration(
        self, main=None, buffer_count=6, controls=None, queue=True, sensor=None
    ):
        main = {"format": "XBGR8888", "size": (1280, 720), "preserve_ar": True} | (main or {})
        main["size"] = tuple(side - side % 2 for side in main["size"])
        defaults = {"FrameDurationLimits": (33333, 33333)} if self._mode else {}
        return {
            "main": main,
            "buffer_count": buffer_count,
            "controls": defaults | (controls or {}),
            "queue": queue,
            "sensor": sensor or {},
        }

    def configure(self, config):
        if self.started:
            raise RuntimeError("Camera must be stopped before configuring")
        if bad_keys := set(config["sensor"]) - {"bit_depth", "output_size"}:
            raise RuntimeError(f"Unexpected keys {bad_keys} in sensor configuration")
        _log(event="configure")
        main = dict(config["main"])
        if self._kind == "usb":
            main |= {"format": "YUYV", "size": optics.usb_size(main["size"])}
        elif self._kind == "vimc":
            main["size"] = tuple(side - side % 6 for side in main["size"])
        main["format"] = _setting("FORMAT", main["format"])
        self._config, self._controls = config | {"main": main}, {}
        self.set_controls(config["controls"])
        if self._mode:
            wanted = config["sensor"].get("output_size", main["size"])
            self._mode = optics.nearest_mode(self._modes, wanted)
            _, whole, middle = self.camera_controls["ScalerCrop"]
            self.set_controls({"ScalerCrops": [middle if main["preserve_ar"] else whole]})

    def camera_configuration(self):
        return self._config

    def set_controls(self, controls):
        for name, value in controls.items():
            if name not in self.camera_controls:
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
            self._controls[name] = value

    def start(self):
        main = self._config["main"]
        self._period_s, crop, sensor_size = 1 / 30, None, None
        if self._mode:
            asked_s = self._controls["FrameDurationLimits"][0] / 1e6
            self._period_s = max(asked_s, 1 / self._mode["fps"])
            crop = self._controls["ScalerCrops"][0]  # it wins over ScalerCrop
            sensor_size = self._modes[-1]["size"]
        self._frame = optics.picture(crop, sensor_size, main["size"], main["format"])
        self._start_s, self.started = time.monotonic(), True
        mode = self._mode and self._mode["size"]
        _log(event="start", mode=mode, crop=crop, fps=round(1 / self._period_s, 2), **self._config)

    def capture_request(self, wait=None):
        is_starved = self.held >= self._config["buffer_count"]
        has_stopped = self._captured >= float(_setting("STALL_AFTER", "inf")) or _is_unplugged()
        if is_starved or has_stopped or self._job_pending or not self.started:
            self._job_pending = True
            scale = float(_setting("WAIT_SCALE", "0.05"))
            threading.Event().wait(None if wait in (None, True) else wait * scale)
            raise TimeoutError
        frames = (time.monotonic() - self._start_s) / self._period_s
        taken_s = (math.floor(frames) + (not self._config["queue"])) * self._period_s
        due_s = self._start_s + taken_s + float(_setting("DELAY_S", "0"))
        time.sleep(max(0, due_s - time.monotonic()))
        self.held += 1
        self._captured += 1
        boot_s = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
        metadata = {"SensorTimestamp": int((boot_s + self._start_s + taken_s) * 1e9)}
        is_dark = bool(self._mode) and taken_s < DARK_S
        if self._mode:
            metadata |= {"ExposureTime": 20_000, "AeState": 1 if is_dark else 2}
        frame = self._frame
        if self._kind == "imx708":
            is_continuous = self._controls.get("AfMode") == 2
            metadata["AfState"] = (1 if taken_s < FOCUS_S else 2) if is_continuous else 0
            if metadata["AfState"] != 2:
                frame = optics.out_of_focus(frame)
        return CompletedRequest(self, frame // 4 if is_dark else frame, metadata)

    def cancel_all_and_flush(self):
        self._job_pending = False

    def stop(self):
        if self.started and (self._job_pending or _setting("STOP_HANGS")):
            threading.Event().wait()
        self.started = False

    def close(self):
        atexit.unregister(self.close)
        if self.is_open:
            self.stop()
            self.is_open = False
            _log(event="close", captured=self._captured, held=self.held)
