"""What a model file holds and where each fact came from, for the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from edge.analyse.naming import variant_kind
from edge.records.conventions import describe_normalization
from edge.records.model import Convention, Model
from edge.report.parts import Statement
from edge.report.screen import wrap
from edge.report.text import figure
from edge.runtimes import RUNTIMES
from edge.tasks.detect.families import FAMILIES
from edge.tasks.detect.readings import is_settled, why_withheld
from edge.tasks.other import Other
from edge.wording import counted, printable, sentence, some_of

_INDENT = len("  arithmetic  ")


def print_model(model: Model, out: Console) -> None:
    out.print(printable(model.file), style="bold", soft_wrap=True)
    for heading, text in _facts(model):
        lines = wrap(Statement(text), out.width - _INDENT)
        for place, line in enumerate(lines):
            margin = ("" if place else f"  {heading}").ljust(_INDENT)
            out.print(Text.assemble((margin, "dim"), line), soft_wrap=True)


def _facts(model: Model) -> Iterator[tuple[str, str]]:
    def sourced(text: str, fact: str, *conventions: Convention) -> str:
        if model.detector and set(conventions) & set(model.detector.unsettled):
            return f"{text} (a guess)"
        return f"{text} (from {model.origins[fact]})" if fact in model.origins else text

    image = model.input
    yield "variant", f"{variant_kind(model)} on {RUNTIMES[model.runtime].title}"
    yield "arithmetic", model.arithmetic.upper()
    yield "file", f"{figure(model.size_bytes / 1e6)} MB, SHA-256 {model.sha256[:16]}"
    yield "cost", f"{_count(model.parameters)} parameters, {_count(model.macs)} MACs"
    colour = "grey" if image.channels == 1 else image.layout.upper()
    values = image.dtype + _quantization(image.scale, image.zero_point)
    yield "input", f"{'x'.join(map(str, image.shape))} {colour}, {values}"
    yield "size", sourced(f"{image.width}x{image.height}", "size")
    crop = (
        f" {model.crop_fraction:.1%}" if model.resize == "crop" and model.crop_fraction < 1 else ""
    )
    yield "resize", sourced(model.resize + crop, "resize", "resize")
    scaling = model.normalization and describe_normalization(model.normalization)
    unknown = "unknown: give --normalize, or let `edge run --data` find it"
    if model.task != Other.name or "scaling" in model.stated:  # else it is a stand-in
        yield "normalise", sourced(scaling or unknown, "normalization", "scaling", "channel order")
    yield "task", model.task
    if spec := model.detector:
        family = FAMILIES[spec.family]
        yield "family", sourced(spec.family, "family", "family")
        units = f"in {spec.box_units} of the input"
        yield "boxes", sourced(units, "box units", "box units")
        classes = f"{model.class_count:,} classes" if model.class_count else "classes uncounted"
        yield "output", f"{classes}, {'before' if family.needs_nms else 'needing no'} NMS"
    elif model.task == Other.name:
        yield "output", f"{counted(len(model.outputs), 'tensor')}, not decoded"
    else:
        scores = model.output_kind + _quantization(model.output_scale, model.output_zero_point)
        yield "output", f"{model.class_count:,} classes, {scores}"
    if model.task != Other.name:
        names = [label.split(",")[0] for label in model.labels or []]
        yield "labels", sourced(some_of(names, 5) or "none: give --labels", "labels")
    if not is_settled(model):
        yield "note", f"Its boxes are withheld. {sentence(why_withheld(model))}"
    if model.stateful:
        yield "note", "It keeps state, which is reset before each image."
    if model.untrained:
        yield "note", "It is untrained: its cost is real, and its labels mean nothing."
    yield from (("note", note) for note in model.notes)
    if model.failure:
        yield "problem", model.failure


def _count(value: int | None) -> str:
    return "uncounted" if value is None else f"{value:,}"


def _quantization(scale: float | None, zero_point: int) -> str:
    return f" (scale {scale:.4g}, zero point {zero_point})" if scale else ""
