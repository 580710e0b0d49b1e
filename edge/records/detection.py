"""What is stored and reported of a detector's answers."""

from msgspec import Struct


class ClassDetection(Struct, frozen=True, kw_only=True):
    label: str
    objects: int
    map: float
    map50: float


class Detection(Struct, frozen=True, kw_only=True):
    """COCO's figures, from 0 to 1. `map` is over overlaps from 50 to 95%."""

    map: float
    map50: float
    map_low: float
    map_high: float
    images: int
    per_class: list[ClassDetection]
    unreadable: list[str] = []  # the images that it leaves out, each with the reason


class ShownBox(Struct, frozen=True):
    label: str
    confidence: float
    box: tuple[float, float, float, float]  # left, top, right, bottom, in fractions of the photo


class ShownPhoto(Struct, frozen=True):
    file: str  # absolute
    boxes: list[ShownBox]  # the confident ones, on the upright photo


class BoxAnswers(Struct, frozen=True, kw_only=True):
    """A detector's answers. The bytes are tables, which `edge.tasks.detect.tables` packs."""

    images: int
    digest: str  # of the images' names: where two are equal, the answers can be paired
    classes: list[str] = []  # those of the set that have an object; empty without labels
    objects: bytes = b""
    matches: bytes = b""
    likely_boxes: bytes = b""  # on a few hundred of the images, to compare with another file's
    photos: list[ShownPhoto] = []
