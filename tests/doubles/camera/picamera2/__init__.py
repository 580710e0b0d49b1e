"""picamera2 0.3.38 as its source and bug reports describe it, traps included.

Steer it with `edge.use_double("camera", NAME=value)`:

FAKE_CAMERA              imx219 (default), imx708, cropping, vimc, usb; or none, busy, forbidden,
                         numpy-clash
FAKE_CAMERA_OLD          picamera2 is from before 0.3.20
FAKE_CAMERA_SCENE        the image file that fills the sensor (default: pure red)
FAKE_CAMERA_FORMAT       the format that libcamera puts in place of the one asked for
FAKE_CAMERA_DELAY_S      added to each capture
FAKE_CAMERA_STALL_AFTER  frames stop after this many, in each process
FAKE_CAMERA_UNPLUGGED    while this file exists, there is no camera and frames stop
FAKE_CAMERA_STOP_HANGS   stop() never returns
FAKE_CAMERA_WAIT_SCALE   shortens a wait that is going to time out (default 0.05)
FAKE_CAMERA_LOG          a file that gets a JSON line for each configure, start and close
"""

import os

if os.environ.get("FAKE_CAMERA") == "numpy-clash":
    raise ValueError("numpy.dtype size changed, may indicate binary incompatibility")

from picamera2.picamera2 import Picamera2

if os.environ.get("FAKE_CAMERA_OLD"):
    del Picamera2.cancel_all_and_flush

__all__ = ["Picamera2"]
