"""`edge history`: list runs, show trends, and move a baseline. Listing imports no numpy."""

from itertools import islice
from typing import TYPE_CHECKING

import click

from edge.cli.output import console, json_option, print_json
from edge.errors import InputError
from edge.records.results import Summary
from edge.store.baselines import baseline_of
from edge.store.listing import Wanted, list_runs, list_summaries, series_of
from edge.store.store import Store, open_store
from edge.wording import counted

if TYPE_CHECKING:
    from rich.text import Text

_RUNS_SHOWN = 20
_SERIES_SHOWN = 4
_TREND_RUNS = 100
_NARROWEST = 72  # any less, and the table would shed the ids


@click.command()
@click.argument("series", required=False)
@click.option("--board", metavar="HOSTNAME", help="Only this board's runs.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"The latest N runs. [default: {_RUNS_SHOWN}; with --json, all]",
)
@click.option("--accept", metavar="RUN", help="Make this run its series' baseline.")
@json_option
def command(
    series: str | None, board: str | None, limit: int | None, accept: str | None, as_json: bool
) -> None:
    """List stored runs, newest first, and each series' trend.

    RUN is an id, the start of one, or a series' name for its latest run.

    \b
      edge history nightly
      edge history --accept nightly
    """
    if accept is not None:
        if series or board or limit:
            raise click.UsageError("--accept takes one run, and no series, --board or --limit.")
        _accept(accept, as_json)
        return
    with open_store(write=False) as store:
        if as_json:
            print_json(list_runs(store, Wanted(series, board, limit)))
        elif runs := list_summaries(store, Wanted(series, board, limit or _RUNS_SHOWN)):
            _print(store, runs, is_cut=limit is None and len(runs) == _RUNS_SHOWN)
        elif series or board:
            raise InputError("no stored run matches. A bare `edge history` lists the runs.")
        else:
            click.echo("No run is stored yet. Start one with `edge run`.")


def _accept(reference: str, as_json: bool) -> None:
    from edge.check import accept_run

    run = accept_run(reference)
    if as_json:
        print_json([run])
    elif run.check:
        click.echo(run.check.headline)


def _print(store: Store, runs: list[Summary], is_cut: bool) -> None:
    from edge.tui.drawing import QUIET, in_ascii, text
    from edge.tui.history import runs_table

    terminal = console()
    lines = runs_table(runs, max(terminal.width, _NARROWEST))
    if is_cut:
        lines.append(text(f"These are the latest {len(runs)}; --limit shows more.", QUIET))
    boards = {(r.name, r.machine.hostname, r.machine.serial, r.origin == "import"): r for r in runs}
    histories = (series_of(store, run, _TREND_RUNS) for run in boards.values())
    for history in islice((history for history in histories if len(history) > 1), _SERIES_SHOWN):
        lines += _trend(history, baseline_of(store, history[-1]), terminal.width)
    for line in lines:
        line.rstrip()
        shown = in_ascii(line.plain) if terminal.options.ascii_only else line
        terminal.print(shown, soft_wrap=True)


def _trend(history: list[Summary], baseline: list[Summary], width: int) -> list["Text"]:
    from edge.report.text import basis_sentence
    from edge.tui.drawing import QUIET, text
    from edge.tui.history import trend_table

    last = history[-1]
    lines = [text(""), text(f"{last.name} on {last.machine.hostname}", "bold")]
    lines += [*trend_table(history, width), text(f"Energy is {basis_sentence(last.power)}.", QUIET)]
    if baseline:
        count = counted(len(baseline), "run")
        lines.append(text(f"The baseline is {count}, starting with {baseline[0].id}.", QUIET))
    if last.check and last.check.exit_code:
        lines += [text(last.check.headline), *(text(f"  {line}") for line in last.check.details)]
    return lines
