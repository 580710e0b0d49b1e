"""`edge model inspect`: what a model file holds, and where each fact came from."""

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
    from edge.report.model import print_model

    options = options_from(flags)
    models = [_probed(model) for model in models_of(targets, options)]
    if options.json:
        print_json(models)
        return
    for index, model in enumerate(models):
        if index:
            click.echo()
        print_model(model, console())


def _probed(model: "Model") -> "Model":
    from msgspec.structs import replace

    from edge.tasks.pipeline import probe

    try:
        return probe(model)
    except DeviceError as error:  # the graph is worth showing without its runtime
        return replace(model, failure=str(error))
