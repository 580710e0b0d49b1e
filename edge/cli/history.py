"""`edge history`: list runs, show trends, and move a baseline. Listing imports no numpy."""

import click

from edge.cli.options import count
from edge.cli.output import console, json_option, print_json
from edge.errors import InputError
from edge.records.results import Summary
from edge.report.nights import record_dead_nights
from edge.store.listing import list_runs
from edge.store.store import Store, open_store

_RUNS_SHOWN = 20


@click.command()
@click.argument("names", nargs=-1, metavar="[SERIES]")
@click.option("--board", metavar="HOSTNAME", help="Only this board's runs.")
@click.option(
    "--limit",
    callback=count,
    metavar="N",
    help=f"The latest N runs. [default: {_RUNS_SHOWN}; with --json, all]",
)
@click.option("--accept", metavar="RUN", help="Judge its series' later checks against this run.")
@click.option(
    "--delete", is_flag=True, help="Remove the runs named, without asking: --delete RUN..."
)
@json_option
def command(
    names: tuple[str, ...],
    delete: bool,
    board: str | None,
    limit: int | None,
    accept: str | None,
    as_json: bool,
) -> None:
    """List stored runs, newest first, and each series' trend.

    A series is the runs that share a name. RUN is a run's id (its start or end will do), a series'
    name for its latest run, or an exported .json file.

    \b
      edge history nightly
      edge history --accept nightly
      edge history --delete 3fa2c1 9b07de
    """
    record_dead_nights()
    if delete:
        if not names or board or limit or accept is not None:
            raise click.UsageError("--delete takes runs, and no --board, --limit or --accept.")
        _delete(names, as_json)
        return
    if len(names) > 1:
        raise click.UsageError("Name one series, or none for all.")
    series = names[0] if names else None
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


def _delete(references: tuple[str, ...], as_json: bool) -> None:
    from edge.runs import delete_runs

    ids = delete_runs(references)
    if as_json:
        print_json([{"id": run_id} for run_id in ids])
    else:
        click.echo("\n".join(f"Deleted run {run_id}." for run_id in ids))


def _print(store: Store, runs: list[Summary], is_cut: bool) -> None:
    from edge.tui.drawing import in_ascii
    from edge.tui.history import history_lines

    terminal = console()
    for line in history_lines(store, runs, is_cut, terminal.width):
        line.rstrip()
        shown = in_ascii(line.plain) if terminal.options.ascii_only else line
        terminal.print(shown, soft_wrap=True)
