"""The ways to feed and decode a detector that its file, its bundle and the flags leave open."""

from itertools import product
from typing import TypeVar, get_args

from msgspec.structs import replace

from edge.models.conventions import CONVENTIONS, in_bgr, in_rgb
from edge.records.model import BoxUnits, Convention, Model, Resize

T = TypeVar("T")

_SCALINGS = [CONVENTIONS[name] for name in ("unit", "raw", "signed", "imagenet")]
_RESIZES: list[Resize] = ["letterbox", "letterbox-corner", "stretch"]


def is_settled(model: Model) -> bool:
    return not (model.detector and model.detector.unsettled)


def readings(model: Model) -> list[Model]:
    """Likeliest first, so the model's own leads. Each is settled, as photos may make it."""
    spec, scaling = model.detector, model.normalization
    if not (spec and spec.unsettled and scaling):
        return [model]

    def choices(convention: Convention, own: T, every: list[T]) -> list[T]:
        return list(dict.fromkeys([own, *(every if convention in spec.unsettled else [])]))

    axes = (
        choices("family", spec.family, spec.other_families),
        choices("box units", spec.box_units, list[BoxUnits](get_args(BoxUnits))),
        choices("scaling", in_rgb(scaling), _SCALINGS),
        choices("channel order", scaling.bgr, [False, True]),
        choices("resize", model.resize, _RESIZES),
    )
    own = [axis[0] for axis in axes]
    by_changes = sorted(
        product(*axes), key=lambda each: sum(a != b for a, b in zip(each, own, strict=True))
    )
    return [
        replace(
            model,
            detector=replace(spec, family=family, box_units=units, unsettled=[], other_families=[]),
            normalization=in_bgr(rgb) if bgr else rgb,
            resize=resize,
        )
        for family, units, rgb, bgr, resize in by_changes
    ]
