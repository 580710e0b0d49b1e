"""`edge model inspect`: what a model file holds, and where each fact came from."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import model_options, options_from
from edge.cli.output import console, json_option, print_json
from edge.errors import DeviceError

if TYPE_CHECKING:
    from edge.records.model import Model


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@model_options
@json_option
def command(targets: tuple[str, ...], **flags: Any) -> None:
    """Show what a model file holds, and where each fact came from.

    MODEL is a .tflite or .onnx file, a bundle, a folder of them, or `starter`.
    """
    from edge.cli.model_target import models_of

    options = options_from(flags)
    models = [_probed(model) for model in models_of(targets, options)]
    if options.json:
        print_json(models)
        return
    for index, model in enumerate(models):
        if index:
            click.echo()
        _print(model)


def _probed(model: "Model") -> "Model":
    from msgspec.structs import replace

    from edge.models.classifier import probe

    try:
        return probe(model)
    except DeviceError as error:  # the graph is worth showing without its runtime
        return replace(model, failure=str(error))


def _print(model: "Model") -> None:
    from rich.table import Table

    from edge.report.text import printable

    table = Table.grid(padding=(0, 2), pad_edge=True)
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for heading, text in _facts(model):
        table.add_row(heading, printable(text))
    out = console()
    out.print(printable(model.file), style="bold", soft_wrap=True)
    out.print(table)


def _facts(model: "Model") -> Iterator[tuple[str, str]]:
    from edge.models.conventions import describe_normalization
    from edge.report.text import RUNTIME_NAMES, figure
    from edge.wording import some_of

    def sourced(text: str, fact: str) -> str:
        return f"{text} (from {model.origins[fact]})" if fact in model.origins else text

    image = model.input
    yield "variant", f"{model.precision.upper()} on {RUNTIME_NAMES[model.runtime]}"
    yield "file", f"{figure(model.size_bytes / 1e6)} MB, SHA-256 {model.sha256[:16]}"
    yield "cost", f"{_count(model.parameters)} parameters, {_count(model.macs)} MACs"
    colour = "grey" if image.channels == 1 else image.layout.upper()
    values = image.dtype + _quantization(image.scale, image.zero_point)
    yield "input", f"{'x'.join(map(str, image.shape))} {colour}, {values}"
    yield "size", sourced(f"{image.width}x{image.height}", "size")
    crop = f" {model.crop_fraction:.1%}" * (model.resize == "crop" and model.crop_fraction < 1)
    yield "resize", sourced(model.resize + crop, "resize")
    scaling = model.normalization and describe_normalization(model.normalization)
    unknown = "unknown: give --normalize, or let `edge run --data` find it"
    yield "normalise", sourced(scaling or unknown, "normalization")
    scores = model.output_kind + _quantization(model.output_scale, model.output_zero_point)
    yield "output", f"{model.class_count:,} classes, {scores}"
    names = [label.split(",")[0] for label in model.labels or []]
    yield "labels", sourced(some_of(names, 5) or "none: give --labels", "labels")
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
