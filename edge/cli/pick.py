"""`edge pick`: the variant to ship under a budget."""

import sys

import click

from edge.cli.options import amount, limit_options
from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode
from edge.records.choice import Budget


@click.command()
@click.argument("run", required=False)
@limit_options
@click.option("--fps", metavar="N", callback=amount, help="Your frame rate. [default: flat out]")
@click.option("--battery-wh", metavar="WH", callback=amount, help="Give hours per charge.")
@json_option
def command(run: str | None, as_json: bool, **limits: float | None) -> None:
    """Choose the variant that spends the least energy within a budget.

    RUN is an id, the start of one, or a series' name. The default is the latest run. The exit code
    is 4 if nothing fits.

    \b
      edge pick --min-accuracy 92% --fps 5 --battery-wh 37
    """
    from edge.store.store import open_store

    with open_store(write=False) as store:
        raw = store.load(store.find(run))

    from edge.analyse.document import analyse
    from edge.analyse.pick import pick
    from edge.report.choice import choice_paragraphs
    from edge.report.terminal import print_paragraphs

    choice = pick(analyse(raw), Budget(**limits))
    if as_json:
        print_json(choice)
    else:
        print_paragraphs(choice_paragraphs(choice), console())
    sys.exit(ExitCode.OK if choice.winner else ExitCode.NO_VERDICT)
