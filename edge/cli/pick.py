"""`edge pick`: the variant to ship under a budget."""

import signal
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from edge.cli.options import amount, budget_options
from edge.cli.output import console, json_option, print_json, remark
from edge.errors import ExitCode, InputError
from edge.records.choice import Budget
from edge.wording import storable


@click.command()
@click.argument("run", required=False)
@budget_options
@click.option(
    "--battery-wh", metavar="WH", callback=amount, help="Say how long this battery lasts."
)
@click.option(
    "--task",
    metavar="TASK",
    help="In a run with several kinds of model: classify, detect, or other:NAME.",
)
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write the winner there, as a bundle for `edge.load`.",
)
@json_option
def command(run: str | None, output: Path | None, as_json: bool, **limits: Any) -> None:
    """Choose the variant that spends the least energy within a budget.

    RUN is a run's id (its start or end will do), a series' name, or an exported .json file. The
    default is the latest run. The exit code is 4 if nothing fits.

    \b
      edge pick --min-accuracy 92% --fps 300/day --battery-wh 74 --output ship
    """
    from edge.runs import find_run

    raw = find_run(run).raw
    if raw.plan.commands:
        raise InputError(
            f"run {raw.plan.id} ({raw.plan.name}) measured commands, and `edge pick` chooses among "
            "models. Name a run of `edge run`: `edge history` lists them."
        )

    from edge.analyse.document import analyse
    from edge.analyse.pick import pick
    from edge.report.choice import choice_paragraphs, written
    from edge.report.screen import print_paragraphs

    document = analyse(raw)
    choice = pick(document, Budget(**limits))
    if output and choice.winner:
        from edge.store.bundle import write_pick

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no draft is left
        notes = write_pick(document, choice.winner, output, is_paced=bool(choice.budget.fps))
        choice = replace(
            choice, bundle=written(storable(str(output.absolute())), notes, choice.winner)
        )
    if as_json:
        print_json(choice)
    else:
        print_paragraphs(choice_paragraphs(choice), console())
    if output and not choice.winner:
        remark(f"nothing was written to {output}, since there is no winner.")
    sys.exit(ExitCode.OK if choice.winner else ExitCode.NO_VERDICT)
