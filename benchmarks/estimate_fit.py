"""Fits the Pi 5 estimate to published meter readings, and gives its error on rows left out.

The fitted rows are macclab-stevens/power-measurement-pi's (commit 6bded0859b7a), less the loss in
its leads and its fan. The others are from arXiv 2609.04705, and a transformer. No row is ours.
"""

from typing import NamedTuple

from msgspec.structs import replace
from scipy.optimize import least_squares

from edge.config.boards import board_profile
from edge.meter.estimate import Estimated


class Reading(NamedTuple):
    load: str
    mhz: int
    threads: int
    board_w: float


PI_5 = board_profile(None, "pi5")
FITTED = [
    Reading("YOLO11n", 2400, 1, 6.16),
    Reading("YOLO11n", 2400, 2, 7.15),
    Reading("YOLO11n", 2400, 4, 8.24),
    Reading("YOLO11n", 2000, 4, 6.79),
    Reading("YOLO11n", 1500, 4, 4.80),
    Reading("YOLO11n INT8", 2400, 4, 7.86),
    Reading("MobileNetV3", 2400, 4, 7.87),
    Reading("ResNet-18", 2400, 4, 9.14),
]
ANOTHER_BOARD = [
    Reading("YOLOv8n", 2400, 4, 8.18),
    Reading("YOLOv8n", 1800, 4, 6.36),
    Reading("YOLOv8n", 1500, 4, 5.64),
]
TRANSFORMER = Reading("ViT-B/16", 2400, 4, 10.62)


def error(estimate, reading):
    meter = Estimated(replace(PI_5, estimate=estimate), cores=4)
    return meter.power_w(None, reading.threads / 4, reading.mhz) / reading.board_w - 1


def fit(shipped, readings):
    """Idle watts and the voltages were read directly, so only the load's curve is fitted."""

    def curve(values):
        return replace(shipped, load_w=values[0], exponent=values[1])

    return curve(least_squares(lambda x: [error(curve(x), r) for r in readings], [5, 0.5]).x)


def main():
    shipped = PI_5.estimate
    best = fit(shipped, FITTED)
    print(f"Best fit: load_w {best.load_w:.2f}, exponent {best.exponent:.2f}\n")
    print("| Load | MHz | Threads | Board W | Shipped profile | Left out of the fit |")
    print("|---|---|---|---|---|---|")
    for reading in [*FITTED, *ANOTHER_BOARD, TRANSFORMER]:
        without = fit(shipped, [other for other in FITTED if other is not reading])
        errors = [f"{error(each, reading):+.0%}" for each in (shipped, without)]
        print("|", " | ".join([*map(str, reading), *errors]), "|")


if __name__ == "__main__":
    main()
