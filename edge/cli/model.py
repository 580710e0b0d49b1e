"""`edge model`: the group, and those of its commands that need no workshop."""

import importlib
from typing import Any

import click
from msgspec.structs import replace

from edge.cli.main import LazyGroup
from edge.cli.options import Command, model_options, options_from
from edge.cli.output import console, json_option, print_json, remark
from edge.config.bundle import zoo
from edge.config.targets import bundle_folders
from edge.errors import DeviceError
from edge.records.model import Model
from edge.wording import printable

COMMANDS = {
    "With the plain install": {
        "inspect": "Show what a model file holds, and where each fact came from.",
        "quantize": "Make an INT8 variant that keeps the accuracy.",
        "list": "List the networks that can be built, and those that have been.",
    },
    "With the extra `workshop`": {
        "build": "Make FP32 and INT8 variants of a network, as .tflite and .onnx.",
        "train": "Train a network on a folder of photos.",
        "prune": "Remove channels to make a network faster.",
        "explain": "Draw what a network looks at.",
    },
}


def _load(name: str) -> click.Command:
    if own := {"inspect": inspect_command, "list": list_command}.get(name):
        return own
    module = importlib.import_module(f"edge.cli.{name if name == 'quantize' else 'workshop'}")
    found: click.Command = getattr(module, f"{name}_command")
    return found


@click.group(cls=LazyGroup, summaries=COMMANDS, load=_load)
def command() -> None:
    """Inspect, quantise, build and train models.

    \b
      edge model inspect model.onnx
    """


@click.command("inspect", cls=Command)
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@model_options
@json_option
def inspect_command(targets: tuple[str, ...], **flags: Any) -> None:
    """Show what a model file holds, and where each fact came from.

    MODEL is a .tflite, .onnx, ncnn .param or OpenVINO .xml file, a bundle, a folder of them, or
    `starter`.

    \b
      edge model inspect model.onnx
    """
    from edge.report.model import print_model
    from edge.tasks.loading import models_of

    options = options_from(flags)
    models = [_probed(model) for model in models_of(targets, options, remark)]
    if options.json:
        print_json(models)
        return
    for index, model in enumerate(models):
        if index:
            click.echo()
        print_model(model, console())


def _probed(model: Model) -> Model:
    from edge.tasks.pipeline import probe

    try:
        return probe(model)
    except DeviceError as error:  # the graph is worth showing without its runtime
        return replace(model, failure=str(error))


@click.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the networks that can be built, and the bundles that `edge run` knows by name.

    \b
      edge model list
    """
    from edge.report.screen import new_table

    built = bundle_folders()
    entries = dict.fromkeys(built) | zoo()
    rows = [
        {
            "name": name,
            "size": entry and entry.size,
            "licence": entry and entry.licence,
            "studies": entry.studies if entry else [],
            "weights": entry and entry.timm and f"timm/{entry.timm}",
            "bundle": str(built[name]) if name in built else None,
        }
        for name, entry in entries.items()
    ]
    if as_json:
        print_json(rows)
        return
    table = new_table(["Name", "Input", "Licence", "Studies", "Built"], [])
    for name, entry in entries.items():
        facts = (str(entry.size), entry.licence, " ".join(entry.studies)) if entry else ("",) * 3
        table.add_row(printable(name), *facts, "yes" if name in built else "")
    console().print(table)
    click.echo("\nBuild one with: edge model build NAME. Any of timm's names works too.")
