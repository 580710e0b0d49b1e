"""`edge layers`: where a model's time goes, by operator."""

import sys
from typing import Any

import click

from edge.cli.options import options_from, shared_options
from edge.cli.output import console, json_option, print_json, remark
from edge.errors import ExitCode
from edge.runtimes import RUNTIMES


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@shared_options("threads", "size", "runtime", "fp16")
@json_option
def command(targets: tuple[str, ...], **flags: Any) -> None:
    """Show where a model's time goes, and which operators miss the fast INT8 or XNNPACK path.

    MODEL is a .tflite, .onnx or OpenVINO .xml file, a bundle, a folder of them, or `starter`.

    \b
      edge layers model_int8.tflite --threads 1
    """
    from edge.bench.layers import measure_layers
    from edge.report.layers import print_layers
    from edge.tasks.loading import models_of

    options = options_from(flags)
    models = models_of(targets, options, remark)
    # A bundle's file for a runtime with no profiler is no failure, while there are others.
    profiled = [model for model in models if RUNTIMES[model.runtime].has_profiler()] or models
    for model in models:
        if model not in profiled:
            remark(f"{model.file} is left out, as {RUNTIMES[model.runtime].title} has no profiler.")
    results = measure_layers(profiled, options.threads, lambda who: remark(f"waiting for {who}."))
    if options.json:
        print_json(results)
    else:
        for index, layers in enumerate(results):
            if index:
                click.echo()
            print_layers(layers, console())
    sys.exit(ExitCode.FAILED if any(layers.problem for layers in results) else ExitCode.OK)
