"""The precisions and formats of one network, which share labels and preprocessing."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from edge.models.conventions import in_bgr
from edge.records.model import Model

_SHARED = {
    "labels": ("labels",),
    "normalization": ("normalization", "normalization_inferred"),
    "resize": ("resize", "crop_fraction"),
}


def share_within_families(models: Sequence[Model]) -> list[Model]:
    """Converters drop metadata, so what one file leaves unknown comes from a sibling."""
    return [_completed(model, _siblings(models, model)) for model in models]


def reference_of(models: Sequence[Model], index: int) -> int | None:
    """The FP32 sibling that a reduced-precision model is judged against."""
    model = models[index]
    if model.precision == "fp32":
        return None
    usable = [other for other in _siblings(models, model) if other.failure is None]
    return models.index(usable[0]) if usable and usable[0].precision == "fp32" else None


def _siblings(models: Sequence[Model], model: Model) -> list[Model]:
    """FP32 first, and the same runtime first."""
    siblings = [
        other for other in models if other is not model and _network(other) == _network(model)
    ]
    return sorted(siblings, key=lambda m: (m.precision != "fp32", m.runtime != model.runtime))


def _network(model: Model) -> tuple[object, ...]:
    image = model.input
    return model.family, model.class_count, image.height, image.width, image.channels


def _completed(model: Model, siblings: list[Model]) -> Model:
    for fact, fields in _SHARED.items():
        donor = next((other for other in siblings if _can_share(other, fact)), None)
        if donor and fact not in model.origins:
            origins = model.origins | {fact: f"its sibling {Path(donor.file).name}"}
            model = replace(model, origins=origins, **{f: getattr(donor, f) for f in fields})
    # A range shows how pixels are scaled, but not the order of their colours.
    blue_first = any(other.normalization and other.normalization.bgr for other in siblings)
    if model.normalization and model.normalization_inferred and blue_first:
        return replace(model, normalization=in_bgr(model.normalization))
    return model


def _can_share(model: Model, fact: str) -> bool:
    # An input of plain bytes says nothing of how a float sibling wants its pixels.
    plain_bytes = "int" in model.input.dtype and model.input.scale is None
    return fact in model.origins and not (fact == "normalization" and plain_bytes)
