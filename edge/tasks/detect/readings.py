"""The ways to feed and decode a detector that its file, its bundle and the flags leave open."""

from collections.abc import Iterable
from itertools import product
from operator import ne
from typing import TypeVar

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE
from edge.errors import InputError
from edge.parsing.metadata import Metadata
from edge.records.conventions import CONVENTIONS, convention_name, in_bgr, in_rgb
from edge.records.model import BoxUnits, Convention, DetectorSpec, Family, Model, Resize
from edge.tasks.detect.families import FAMILIES

T = TypeVar("T")

_SCALINGS = [CONVENTIONS[name] for name in ("unit", "raw", "signed", "imagenet")]
_RESIZES: list[Resize] = ["letterbox", "letterbox-corner", "stretch"]
_UNITS: list[BoxUnits] = ["pixels", "fractions"]
_ORIGINS: dict[Convention, str] = {
    "scaling": "normalization",
    "channel order": "channel order",
    "resize": "resize",
}


def is_settled(model: Model) -> bool:
    return not (model.detector and model.detector.unsettled)


def readings(model: Model) -> list[Model]:
    """Likeliest first, so the model's own leads. Each is settled, as photos may make it."""
    if not (spec := model.detector) or is_settled(model):
        return [model]
    families = [spec.family, *spec.other_families]
    ranked = [each for family in families for each in _readings_as(model, spec, family)]
    return [reading for _, reading in sorted(ranked, key=lambda each: each[0])]


def _readings_as(model: Model, spec: DetectorSpec, family: Family) -> list[tuple[int, Model]]:
    """Each with the number of ways in which it departs from the family's custom."""
    assert model.normalization
    traits, is_own = FAMILIES[family], family == spec.family

    def choices(convention: Convention, own: T, usual: T, every: list[T]) -> list[T]:
        if convention not in spec.unsettled:
            return [own]
        return list(dict.fromkeys([own if is_own else usual, *every]))

    units = choices("box units", spec.box_units, spec.box_units, _UNITS)
    axes = (
        [traits.box_units] if traits.box_units else units,
        choices("scaling", in_rgb(model.normalization), CONVENTIONS[traits.scaling], _SCALINGS),
        choices("channel order", model.normalization.bgr, traits.bgr, [False, True]),
        choices("resize", model.resize, traits.resize, _RESIZES),
    )
    likeliest = next(product(*axes))
    count = model.class_count
    if count and traits.first_class and (own_first := FAMILIES[spec.family].first_class):
        count += own_first - traits.first_class
    settled = replace(spec, family=family, unsettled=[], other_families=[])
    labels = model.labels if count == model.class_count else None
    return [
        (
            sum(map(ne, (unit, rgb, bgr, resize), likeliest)),
            replace(
                model,
                detector=replace(settled, box_units=unit),
                normalization=in_bgr(rgb) if bgr else rgb,
                resize=resize,
                class_count=count,
                labels=labels,
            ),
        )
        for unit, rgb, bgr, resize in product(*axes)
    ]


def custom_of(spec: DetectorSpec) -> Metadata:
    """How its family is fed, as far as the graph bears that out."""
    traits = FAMILIES[spec.family]
    return Metadata(
        normalization=None if "scaling" in spec.unsettled else CONVENTIONS[traits.scaling],
        bgr=None if "channel order" in spec.unsettled else traits.bgr,
        resize=None if "resize" in spec.unsettled else traits.resize,
    )


def completed(model: Model) -> Model:
    """What has an origin is settled. The rest gets the likeliest value, so that it can be timed."""
    assert model.detector
    if model.resize == "crop":
        raise InputError(
            f"{model.file} is a detector, and a crop would hide the objects at a frame's edges. "
            f"Give --resize one of {', '.join(_RESIZES)}."
        )
    traits = FAMILIES[model.detector.family]
    known = {convention for convention, fact in _ORIGINS.items() if fact in model.origins}
    if "scaling" in model.stated:  # without --bgr, that asks for red first
        known.add("channel order")
    scaling = model.normalization or CONVENTIONS[traits.scaling]
    is_bgr = model.stated_bgr if "channel order" in known else traits.bgr
    resize = model.resize if "resize" in known else traits.resize
    model = replace(model, normalization=in_bgr(scaling) if is_bgr else scaling, resize=resize)
    return settle(model, known)


def settle(model: Model, conventions: Iterable[Convention]) -> Model:
    assert model.detector
    known = set(conventions)
    unsettled = [each for each in model.detector.unsettled if each not in known]
    return replace(model, detector=replace(model.detector, unsettled=unsettled))


def read_like(model: Model, reference: Model) -> Model:
    """With what its settled reference shows of the network. Box units vary with the format."""
    spec, theirs, scaling = model.detector, reference.detector, model.normalization
    if not (spec and theirs and scaling and reference.normalization):
        return model
    shown: list[Convention] = ["channel order", "resize"]
    if "channel order" not in model.stated:
        scaling = in_bgr(scaling) if reference.normalization.bgr else in_rgb(scaling)
    if scaling == reference.normalization:
        shown.append("scaling")
    fits = theirs.family in (spec.family, *spec.other_families)
    if "family" in spec.unsettled and fits:
        model = replace(model, class_count=reference.class_count)
        spec = replace(spec, family=theirs.family, other_families=[])
        shown.append("family")
    return replace(
        model,
        detector=replace(spec, unsettled=[each for each in spec.unsettled if each not in shown]),
        normalization=scaling,
        resize=reference.resize if "resize" in spec.unsettled else model.resize,
    )


def why_withheld(model: Model) -> str:
    """For a model that is not settled: what is open, and the two ways to settle it."""
    assert model.detector
    *others, last = model.detector.unsettled
    return (
        f"nothing settles its {', '.join(others)}{' or ' if others else ''}{last}, and a wrong "
        "guess gives wrong boxes. `edge run` and `edge tune` find out from labelled photos "
        f"(--data). Or state that in a {BUNDLE_FILE} beside it; the likeliest are "
        f"`{'` and `'.join(bundle_keys(model))}`."
    )


def bundle_keys(model: Model) -> list[str]:
    """The lines of a bundle that state this reading."""
    assert model.detector and model.normalization
    spec, scaling = model.detector, model.normalization
    name = convention_name(scaling)
    is_named = name and not CONVENTIONS[name].bgr
    scale = f"normalize: {name}" if is_named else f"mean: {[*scaling.mean]}, std: {[*scaling.std]}"
    return [
        f"detector: {{family: {spec.family}, box_units: {spec.box_units}}}",
        f"preprocessing: {{{scale}, bgr: {str(scaling.bgr).lower()}, resize: {model.resize}}}",
    ]
