"""A battery camera: wakes, takes a frame, labels it, and logs the joules as a line of JSON."""

import argparse
import itertools
import json
import time
from datetime import UTC, datetime

from picamera2 import Picamera2

import edge

STREAM = {"size": (640, 480), "format": "BGR888"}  # this format puts red first in an array
SETTLE_S = 1.0  # for automatic exposure
THRESHOLD = 0.5  # choose it from the report's table of confidences


def take_frame():
    """The camera is closed between frames, since it draws power for as long as it is on."""
    camera = Picamera2()
    try:
        camera.configure(camera.create_video_configuration(STREAM))
        camera.start()
        time.sleep(SETTLE_S)
        request = camera.capture_request(wait=5)
        frame = request.make_array("main")
        request.release()
        return frame
    finally:
        camera.cancel_all_and_flush()  # or a capture that timed out would block the close
        camera.close()


def wake(model):
    with edge.measure("wake") as span:
        best = model(take_frame())[0]
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "label": best.label if best.confidence >= THRESHOLD else None,
        "confidence": round(best.confidence, 3),
        "seconds": span.seconds,
        "energy_j": span.energy_j,
        "net_energy_j": span.net_energy_j,
        "basis": span.basis,  # an estimate leaves the camera out
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a bundle, as `edge pick --output` writes it")
    parser.add_argument("--every", type=float, default=288, help="seconds from wake to wake")
    parser.add_argument("--wakes", type=int, help="stop after this many")
    args = parser.parse_args()
    model, start_s = edge.load(args.model), time.monotonic()
    for number in itertools.islice(itertools.count(), args.wakes):
        time.sleep(max(0, start_s + number * args.every - time.monotonic()))
        print(json.dumps(wake(model)), flush=True)
