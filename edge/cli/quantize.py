"""`edge model quantize`, and what the workshop's commands share with it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edge.cli.options import Command, options_from, shared_options
from edge.cli.output import json_option, print_json, remark
from edge.errors import ExitCode
from edge.int8.outcome import Int8Outcome
from edge.wording import printable

EXISTING = click.Path(exists=True, path_type=Path)

classes_option = click.option(
    "--classes",
    type=EXISTING,
    metavar="FILE",
    help="A YAML map that merges or drops the photos' classes.",
)
test_option = click.option(
    "--test", type=EXISTING, help="Photos for the final verdict. [default: held out of --data]"
)
keep_option = click.option(
    "--keep",
    type=click.FloatRange(0, 1),
    default=0.99,
    metavar="0-1",
    show_default=True,
    help="The share of FP32's accuracy that INT8 must keep.",
)
force_option = click.option("--force", is_flag=True, help="Replace what was built before.")


@click.command("quantize", cls=Command)
@click.argument("target", metavar="MODEL")
@click.option(
    "--data", type=EXISTING, required=True, help="Photos, labelled or not, to calibrate on."
)
@classes_option
@test_option
@shared_options("labels", "normalize", "mean", "std", "bgr", "resize", "size")
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    help="A file or a folder. [default: NAME_int8 beside the FP32 file]",
)
@click.option("--compare", is_flag=True, help="Also judge the runtime's default quantiser.")
@keep_option
@force_option
@json_option
def quantize_command(target: str, **flags: Any) -> None:
    """Make an INT8 variant that keeps the accuracy, or say that there is none.

    MODEL is an FP32 .tflite or .onnx file, or a bundle.

    \b
      edge model quantize model.tflite --data photos
    """
    from edge.int8.files import quantize_files
    from edge.tasks.loading import models_of

    options = options_from(flags)
    job = {key: flags[key] for key in ("test", "output", "keep", "compare", "force")}
    outcomes = quantize_files(models_of([target], options, remark), options, **job)
    finish(outcomes, outcomes, options.json)


def finish(
    document: object,
    variants: Sequence[Int8Outcome],
    as_json: bool,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> None:
    if as_json:
        print_json(document)
    else:
        lines = [*before, *(f"{each.file} {each.sentence()}" for each in variants), *after]
        click.echo(printable("\n".join(lines)))
    rejected = any(each.verdict == "rejected" for each in variants)
    sys.exit(ExitCode.FAILED if rejected else ExitCode.OK)
