"""`edge tune`: the cheapest safe variant of a model, and its settings."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from edge.cli.options import Command, budget_options, model_options, options_from, shared_options
from edge.cli.output import console, json_option, print_json, remark
from edge.errors import ExitCode
from edge.records.choice import Budget, Tuning
from edge.records.doubts import Kind


@click.command(cls=Command)
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Also make the variants that MODEL lacks, and write the winner there as a bundle.",
)
@budget_options
@click.option("--threads", metavar="1,2,4", help="Thread counts to try. [default: up to all cores]")
@click.option("--rounds", metavar="N", help="Fresh rounds that confirm the winner. [default: 5]")
@click.option(
    "--keep-cpu-settings", is_flag=True, help="Do not try other CPU governors or clock limits."
)
@shared_options("source", "data", "classes", "frame-size", "seconds", "power")
@model_options
@json_option
def command(
    targets: tuple[str, ...], output: Path | None, keep_cpu_settings: bool, **flags: Any
) -> None:
    """Find the variant, threads and CPU settings that spend the least energy.

    MODEL is a model file, a bundle or a folder. With --output it also makes INT8 and FP16
    variants, tries every runtime, and writes the winner for `edge.load`. Photos in --data show
    that its accuracy held. As root and with --fps, CPU governors and clock limits are tried
    too, and then put back.

    \b
      edge tune model.tflite --data photos --output ship
      edge tune starter --fps 5
    """
    options = options_from(flags)
    budget = Budget(**{key: flags.get(key) for key in Budget.__struct_fields__})

    from edge.cli.progress import show_progress
    from edge.report.screen import print_paragraphs
    from edge.report.tuning import tuning_paragraphs, with_snippets
    from edge.tuning.tune import tune

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with show_progress() as watcher:
        tuning = tune(targets, options, budget, output, not keep_cpu_settings, watcher)
    tuning = with_snippets(tuning)
    if flags["as_json"]:
        print_json(tuning)
    else:
        print_paragraphs(tuning_paragraphs(tuning), console())
    if output and not tuning.bundle:
        remark(f"nothing was written to {output}, since there is no winner.")
    exit_code = _exit_code(tuning)
    if tuning.bundle and exit_code:
        remark(
            f"the bundle is sound, but its saving is unknown, so the exit code is {exit_code:d}."
        )
    sys.exit(exit_code)


def _exit_code(tuning: Tuning) -> ExitCode:
    trials = [saving.default for saving in tuning.savings]
    # Ruling out a broken INT8 file, or one of its own making, is the search doing its job.
    trials += [] if tuning.bundle else tuning.searched
    if any(doubt.kind is Kind.FAILURE for trial in trials for doubt in trial.doubts):
        return ExitCode.FAILED
    is_confirmed = tuning.winner and all(saving.energy for saving in tuning.savings)
    return ExitCode.OK if is_confirmed else ExitCode.NO_VERDICT
