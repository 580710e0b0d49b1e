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
