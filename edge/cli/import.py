"""`edge import`: merge other boards' runs into this store."""

import sys
from typing import Literal

import click
from msgspec import Struct

from edge.cli.output import json_option, print_json, remark
from edge.errors import ExitCode, InputError
from edge.runs import read_export
from edge.store.store import Store, open_store
from edge.wording import printable, storable


class _Outcome(Struct, kw_only=True):
    file: str
    status: Literal["imported", "present", "refused"]
    id: str | None = None
    message: str


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@json_option
def command(files: tuple[str, ...], as_json: bool) -> None:
    """Merge runs that `edge report --format json` exported on other boards.

    Each file is taken whole or not at all, and a run that is here already is left alone.

    \b
      edge import fleet/*.json
      ssh pi2 edge report nightly --json | edge import -
    """
    with open_store() as store:
        outcomes = [_import(store, file) for file in files]
    if as_json:
        print_json(outcomes)
    for outcome in outcomes:
        if outcome.status == "refused":
            remark(outcome.message, "error")
        elif not as_json:
            click.echo(printable(outcome.message))
    if any(outcome.status == "refused" for outcome in outcomes):
        sys.exit(ExitCode.BAD_INPUT)


def _import(store: Store, file: str) -> _Outcome:
    name = "standard input" if file == "-" else storable(file)
    try:
        raw, summary = read_export(file)
    except InputError as error:
        return _Outcome(file=name, status="refused", message=storable(str(error)))
    run = f"run {summary.id} ({summary.name} on {summary.machine.hostname})"
    if store.insert(raw, summary):
        return _Outcome(file=name, status="imported", id=summary.id, message=f"Imported {run}.")
    return _Outcome(file=name, status="present", id=summary.id, message=f"Already here: {run}.")
