"""The precisions and formats of one network, which share labels and preprocessing."""

from collections.abc import Callable, Container, Sequence
from pathlib import Path

from msgspec.structs import replace

from edge.models.pairing import in_families, interface
from edge.records.conventions import in_bgr, range_holds
from edge.records.model import Fact, Model
from edge.runtimes import RUNTIMES, is_switched_to_fp16, runtime_by_suffix
from edge.runtimes.graph import EIGHT_BIT

_SHARED = {
    "labels": ("labels",),
    "normalization": ("normalization", "normalization_inferred"),
    "resize": ("resize", "crop_fraction"),
}
_STATED: dict[str, Fact] = {"labels": "labels", "normalization": "scaling"}
_FULL, _FP16_FILE, _ROUNDED = range(3)


def share_within_families(models: Sequence[Model]) -> list[Model]:
    """Finds the families among files that were read one by one, and completes their members."""
    return completed_by_siblings(in_families(models))


def completed_by_siblings(models: Sequence[Model]) -> list[Model]:
    """Converters drop metadata, so what one file leaves unknown comes from a sibling."""
    return [_completed(model, _siblings(models, model)) for model in models]


def reference_of(models: Sequence[Model], index: int, unsound: Container[int] = ()) -> int | None:
    """The variant that this one is judged against: the least rounded, and the least converted.

    Among equals, the runtime that comes first leads. `unsound` ones are passed over.
    """
    model = models[index]

    def is_above(other: Model) -> bool:
        if _rounding(other) != _rounding(model):
            return _rounding(other) < _rounding(model)
        leads = index in unsound or _precedence(other) < _precedence(model)
        if _rounding(model) == _ROUNDED:
            return other.file == model.file and is_as_given(other) and not is_as_given(model)
        return leads and other.runtime != model.runtime

    def distance(at: int) -> tuple[object, ...]:
        other = models[at]
        is_converted = not is_as_given(other) or bool(source_suffix(other))
        is_another = (_format(other) != _format(model), other.file != model.file)
        return _rounding(other), is_converted, *is_another, _precedence(other)

    usable = (
        at
        for at, other in enumerate(models)
        if _network(other) == _network(model) and is_above(other)
        if not (at == index or other.failure or at in unsound)
    )
    return min(usable, key=distance, default=None)


def agreeing_pairs(models: Sequence[Model], can_answer: Callable[[Model], bool]) -> set[int]:
    """The models that unlabelled photos can judge, and their references."""
    pairs = ((index, reference_of(models, index)) for index in range(len(models)))
    return {
        at
        for index, reference in pairs
        if reference is not None and can_answer(models[index]) and can_answer(models[reference])
        for at in (index, reference)
    }


def is_full_precision(model: Model) -> bool:
    return _rounding(model) == _FULL


def is_quantised(model: Model) -> bool:
    return model.precision not in ("fp32", "fp16")


def is_as_given(model: Model) -> bool:
    """On its format's own runtime, and not switched to FP16."""
    is_switched = is_switched_to_fp16(model.runtime, model.arithmetic)
    return _format(model) == model.runtime and not is_switched


def source_suffix(model: Model) -> str | None:
    """Of the files that its format is usually converted from."""
    runtime = RUNTIMES[_format(model)]
    return next(iter(runtime.converts or runtime.reads), None)


def _rounding(model: Model) -> int:
    if is_switched_to_fp16(model.runtime, model.arithmetic):
        return _ROUNDED
    # Runs from release 0.1.0 record no arithmetic, and took only FP32 for a reference.
    is_fp16_file = model.precision == "fp16" and model.arithmetic
    return _FULL if model.precision == "fp32" else _FP16_FILE if is_fp16_file else _ROUNDED


def _format(model: Model) -> str:
    return runtime_by_suffix(Path(model.file)).name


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
