"""`edge model quantize`."""

from pathlib import Path
from typing import Any

import click

from edge.cli import workshop_options as shared
from edge.cli.options import model_options, options_from
from edge.cli.output import json_option
from edge.workshop.extras import require


@click.command()
@click.argument("target", metavar="MODEL")
@click.option(
    "--data", type=shared.EXISTING, required=True, help="Photos, labelled or not, to calibrate on."
)
@shared.classes_option
@shared.test_option
@model_options
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    help="A file or a folder. [default: NAME_int8 beside the FP32 file]",
)
@click.option("--compare", is_flag=True, help="Also judge the runtime's default quantiser.")
@shared.keep_option
@shared.force_option
@json_option
def command(target: str, test: Path | None, output: Path | None, **flags: Any) -> None:
    """Make an INT8 variant that keeps the accuracy, or say that there is none.

    MODEL is an FP32 .tflite or .onnx file, or a bundle.
    """
    require("workshop")
    from edge.cli.model_target import models_of
    from edge.workshop.requantize import Job, quantize_files

    options = options_from(flags)
    job = Job(test, output, flags["keep"], flags["compare"], flags["force"])
    outcomes = quantize_files(models_of([target], options), options, job)
    shared.finish(outcomes, outcomes, options.json)
