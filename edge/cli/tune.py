"""`edge tune`: the settings that spend the least energy at a frame rate."""

import signal
import sys
from typing import Any

import click

from edge.cli.options import limit_options, model_options, options_from, rate, shared_options
from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode
from edge.records.choice import Budget, Tuning
from edge.records.doubts import Kind


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--fps",
    metavar="RATE",
    required=True,
    callback=rate,
    help="Your rate: 5 (a second), 10/min or 300/day.",
)
@limit_options
@click.option("--threads", metavar="1,2,4", help="Thread counts to try. [default: up to all cores]")
@click.option("--rounds", metavar="N", help="Fresh rounds that confirm the winner. [default: 5]")
@click.option("--keep-cpu-settings", is_flag=True, help="Leave the governor and the cap alone.")
@shared_options("source", "data", "classes", "frame-size", "seconds", "power")
@model_options
@json_option
def command(targets: tuple[str, ...], keep_cpu_settings: bool, **flags: Any) -> None:
    """Find the file, threads and CPU settings that spend the least energy at a frame rate.

    MODEL is a .tflite or .onnx file, a bundle or a folder. Give --data, and a broken INT8 file is
    ruled out. As root, the governor and the frequency cap are searched too, then put back.

    \b
      edge tune starter --fps 5
    """
    from edge.config.targets import resolve

    request = resolve(targets, options_from(flags))
    budget = Budget(**{key: flags.get(key) for key in Budget.__struct_fields__})

    from edge.bench.tuning import tune
    from edge.cli.progress import show_progress
    from edge.report.tuning import with_snippets

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with show_progress() as watcher:
        tuning = with_snippets(tune(request, budget, not keep_cpu_settings, watcher))
    if flags["as_json"]:
        print_json(tuning)
    else:
        _print(tuning)
    sys.exit(_exit_code(tuning))


def _print(tuning: Tuning) -> None:
    from edge.report.terminal import print_paragraphs
    from edge.report.tuning import tuning_paragraphs

    print_paragraphs(tuning_paragraphs(tuning), console())
    # Not through rich, whose wrapping would break the code.
    if tuning.python:
        click.echo(f"\n# In your program:\n{tuning.python}")
    if tuning.shell:
        click.echo(f"\n# In a shell, after each boot:\n{tuning.shell}")


def _exit_code(tuning: Tuning) -> ExitCode:
    trials = [*tuning.searched, *(saving.default for saving in tuning.savings)]
    # Ruling out a broken INT8 file is the search doing its job.
    if any(doubt.kind is Kind.FAILURE for trial in trials for doubt in trial.doubts):
        return ExitCode.FAILED
    is_confirmed = tuning.winner and all(saving.energy for saving in tuning.savings)
    return ExitCode.OK if is_confirmed else ExitCode.NO_VERDICT
