"""The families of detectors. A new one is a file here, a `Family` name and an entry below."""

from collections.abc import Callable
from typing import NamedTuple

from edge.records.model import BoxUnits, Family, Model, Resize
from edge.tasks.detect.boxes import Decoder
from edge.tasks.detect.families import end_to_end, ssd, yolov5, yolov8, yolox
from edge.tasks.detect.families.output import Output


class Traits(NamedTuple):
    """How a family is decoded, and how its authors feed it."""

    decoder: Callable[[Model, list[Output]], Decoder]
    needs_nms: bool
    first_class: int | None  # the column of the first class's score; None: it gives one class
    scaling: str = "unit"  # a key of CONVENTIONS
    bgr: bool = False
    resize: Resize = "letterbox"
    box_units: BoxUnits | None = None  # None: they depend on the exporter


_YOLOX = Traits(yolox.decoder, True, 5, "raw", True, "letterbox-corner", "pixels")
FAMILIES: dict[Family, Traits] = {
    "ssd": Traits(ssd.decoder, False, None, "signed", False, "stretch", "fractions"),
    "yolov5": Traits(yolov5.decoder, True, 5),
    "yolov8": Traits(yolov8.decoder, True, 4),
    "yolox": _YOLOX,
    "yolox-decoded": _YOLOX._replace(decoder=yolov5.decoder, box_units=None),
    "end-to-end": Traits(end_to_end.decoder, False, None),
    "rt-detr": Traits(
        end_to_end.centred_decoder, False, None, "unit", False, "stretch", "fractions"
    ),
}
