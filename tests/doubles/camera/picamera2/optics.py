"""What each sensor can do, and what it sees."""

import os

import cv2
import numpy as np


def _mode(size, crop_limits, fps):
    return {"size": size, "crop_limits": crop_limits, "fps": fps, "bit_depth": 10}


MODES = {
    "imx219": [
        _mode((640, 480), (1000, 752, 1280, 960), 206.65),
        _mode((1640, 1232), (0, 0, 3280, 2464), 41.85),
        _mode((1920, 1080), (680, 692, 1920, 1080), 47.57),
        _mode((3280, 2464), (0, 0, 3280, 2464), 21.19),
    ],
    "imx708": [
        _mode((1536, 864), (768, 432, 3072, 1728), 120.13),
        _mode((2304, 1296), (0, 0, 4608, 2592), 56.03),
        _mode((4608, 2592), (0, 0, 4608, 2592), 14.35),
    ],
    # No real sensor: its half-size mode is a crop.
    "cropping": [
        _mode((1280, 960), (640, 480, 1280, 960), 60),
        _mode((2560, 1920), (0, 0, 2560, 1920), 30),
    ],
}
USB_SIZES = [(160, 120), (176, 144), (320, 240), (352, 288), (640, 360), (640, 480), (1280, 720)]


def usb_size(size):
    """libcamera's choice: the largest not above the request, by area if the sides differ."""

    def is_above(other):
        if other[0] <= size[0] and other[1] <= size[1]:
            return False
        return other[0] * other[1] > size[0] * size[1]

    return [USB_SIZES[0], *(other for other in USB_SIZES if not is_above(other))][-1]


def nearest_mode(modes, size):
    """libcamera's choice: close in size and shape, whatever part of the scene it shows."""

    def shortfall(wanted, actual):
        return (actual - wanted) / 4 if actual > wanted else (wanted - actual) * 2

    def cost(mode):
        (width, height), (w, h) = size, mode["size"]
        return shortfall(width, w) + shortfall(height, h) + 1500 * shortfall(width / height, w / h)

    return min(modes, key=cost)


def middle(rectangle, size):
    """The largest centred part with the output's shape."""
    x, y, width, height = rectangle
    scale = min(width / size[0], height / size[1])
    w, h = round(size[0] * scale), round(size[1] * scale)
    return x + (width - w) // 2, y + (height - h) // 2, w, h


def out_of_focus(frame):
    return cv2.blur(frame, (15, 15))


def picture(crop, sensor_size, size, pixel_format):
    path = os.environ.get("FAKE_CAMERA_SCENE")
    scene = cv2.imread(path, cv2.IMREAD_COLOR_RGB) if path else np.uint8([[[255, 0, 0]] * 16] * 16)
    if crop:
        x, w = (round(value * scene.shape[1] / sensor_size[0]) for value in crop[0::2])
        y, h = (round(value * scene.shape[0] / sensor_size[1]) for value in crop[1::2])
        scene = scene[y : y + h, x : x + w]
    rgb = cv2.resize(scene, size, interpolation=cv2.INTER_AREA)
    # The names give the order within a little-endian word, so the bytes come reversed.
    conversion = {
        "RGB888": cv2.COLOR_RGB2BGR,
        "XBGR8888": cv2.COLOR_RGB2RGBA,
        "XRGB8888": cv2.COLOR_RGB2BGRA,
        "YUYV": cv2.COLOR_RGB2YUV_YUYV,
    }.get(pixel_format)
    return rgb if conversion is None else cv2.cvtColor(rgb, conversion)
