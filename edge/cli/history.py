"""`edge history`: list runs, show trends, and move a baseline. Listing imports no numpy."""

import click

from edge.cli.output import console, json_option, print_json
from edge.errors import InputError
from edge.records.results import Summary
from edge.report.nights import record_dead_nights
from edge.store.listing import list_runs
from edge.store.store import Store, open_store

_RUNS_SHOWN = 20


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
    record_dead_nights()
    if accept is not None:
        if series or board or limit:
            raise click.UsageError("--accept takes one run, and no series, --board or --limit.")
        _accept(accept, as_json)
        return
    with open_store(write=False) as store:
        if as_json:
            print_json(list_runs(store, series, limit, board))
        elif runs := store.summaries(series, limit or _RUNS_SHOWN, board):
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
    from edge.tui.drawing import in_ascii
    from edge.tui.history import history_lines

    terminal = console()
    for line in history_lines(store, runs, is_cut, terminal.width):
        line.rstrip()
        shown = in_ascii(line.plain) if terminal.options.ascii_only else line
        terminal.print(shown, soft_wrap=True)
