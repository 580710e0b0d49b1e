"""The precisions and formats of one network, which share labels and preprocessing."""

from collections.abc import Container, Sequence
from pathlib import Path

from msgspec.structs import replace

from edge.models.conventions import in_bgr, range_holds
from edge.models.pairing import in_families, interface
from edge.records.model import Fact, Model
from edge.runtimes import RUNTIMES, runtime_by_suffix
from edge.runtimes.graph import EIGHT_BIT

_SHARED = {
    "labels": ("labels",),
    "normalization": ("normalization", "normalization_inferred"),
    "resize": ("resize", "crop_fraction"),
}
_STATED: dict[str, Fact] = {"labels": "labels", "normalization": "scaling"}


def share_within_families(models: Sequence[Model]) -> list[Model]:
    """Finds the families among files that were read one by one, and completes their members."""
    return completed_by_siblings(in_families(models))


def completed_by_siblings(models: Sequence[Model]) -> list[Model]:
    """Converters drop metadata, so what one file leaves unknown comes from a sibling."""
    return [_completed(model, _siblings(models, model)) for model in models]


def reference_of(models: Sequence[Model], index: int, unsound: Container[int] = ()) -> int | None:
    """The variant that this one is judged against: an FP32 file, computed in FP32.

    Among several of those, the runtime that comes first leads. `unsound` ones are passed over.
    """
    model = models[index]
    others = [
        at
        for at, other in enumerate(models)
        if at != index and _network(other) == _network(model)
        if not (other.failure or at in unsound)
    ]
    usable = [at for at in others if is_full_precision(models[at])]
    if is_full_precision(model):
        usable = [
            at
            for at in usable
            if models[at].runtime != model.runtime
            and (index in unsound or _precedence(models[at]) < _precedence(model))
        ]
    elif not usable and not is_as_given(model):
        usable = [at for at in others if models[at].file == model.file and is_as_given(models[at])]

    def distance(at: int) -> tuple[object, ...]:
        other = models[at]
        is_another_format = runtime_by_suffix(Path(other.file)) != runtime_by_suffix(
            Path(model.file)
        )
        return (
            not is_as_given(other),
            is_another_format,
            other.file != model.file,
            _precedence(other),
        )

    return min(usable, key=distance, default=None)


def is_full_precision(model: Model) -> bool:
    return model.precision == "fp32" and model.arithmetic != "fp16"


def is_as_given(model: Model) -> bool:
    """On its format's own runtime, and without FP16 arithmetic."""
    return runtime_by_suffix(Path(model.file)).name == model.runtime and model.arithmetic != "fp16"


def _precedence(model: Model) -> tuple[bool, int]:
    return not is_as_given(model), [*RUNTIMES, model.runtime].index(model.runtime)


def like_reference(model: Model, reference: Model) -> Model:
    """With its reference's scaling, unless it states its own or its input cannot hold that one."""
    wanted, image = reference.normalization, model.input
    if not wanted or "scaling" in model.stated or reference.normalization_inferred:
        return model
    if _takes_plain_bytes(model) or (
        model.normalization
        and image.scale
        and image.dtype in EIGHT_BIT
        and not range_holds(wanted, image.dtype, image.scale, image.zero_point)
    ):
        return model
    return model if model.normalization == wanted else _borrowed(model, reference, "normalization")


def _siblings(models: Sequence[Model], model: Model) -> list[Model]:
    """FP32 first, and the same runtime first."""
    siblings = [
        other for other in models if other is not model and _network(other) == _network(model)
    ]
    return sorted(siblings, key=lambda m: (m.precision != "fp32", m.runtime != model.runtime))


def _network(model: Model) -> tuple[object, ...]:
    return model.family, interface(model)


def _completed(model: Model, siblings: list[Model]) -> Model:
    for fact in _SHARED:
        donor = next((other for other in siblings if _can_share(other, fact)), None)
        if donor and fact not in model.origins:
            model = _borrowed(model, donor, fact)
    return _in_siblings_order(model, siblings)


def _borrowed(model: Model, donor: Model, fact: str) -> Model:
    values = {field: getattr(donor, field) for field in _SHARED[fact]}
    if fact == "normalization" and donor.normalization and model.stated_bgr:
        values["normalization"] = in_bgr(donor.normalization)
    stated = [*model.stated, *(each for each in donor.stated if each == _STATED.get(fact))]
    origins = model.origins | {fact: f"its sibling {Path(donor.file).name}"}
    return replace(model, origins=origins, stated=stated, **values)


def _in_siblings_order(model: Model, siblings: list[Model]) -> Model:
    """A range or a flag shows how pixels are scaled, but not the order of their colours."""
    if "channel order" in model.origins:
        return model
    for donor in siblings:
        is_stated = "channel order" in donor.stated
        is_bgr = donor.normalization.bgr if donor.normalization else donor.stated_bgr
        if is_stated or is_bgr:
            scaling = model.normalization
            return replace(
                model,
                normalization=in_bgr(scaling) if scaling and is_bgr else scaling,
                origins=model.origins | {"channel order": f"its sibling {Path(donor.file).name}"},
                stated=[*model.stated, "channel order"] if is_stated else model.stated,
                stated_bgr=is_stated and is_bgr,
            )
    return model


def _can_share(model: Model, fact: str) -> bool:
    return fact in model.origins and not (fact == "normalization" and _takes_plain_bytes(model))


def _takes_plain_bytes(model: Model) -> bool:
    """Such an input says nothing of how a float sibling wants its pixels."""
    return "int" in model.input.dtype and model.input.scale is None
