"""`edge top`: watch the board and the running benchmark."""

import sys

import click

from edge.cli.output import console, json_option, print_json


@click.command("top")
@click.option("--once", is_flag=True, help="Print one plain frame and exit.")
@json_option
def command(once: bool, as_json: bool) -> None:
    """Watch the board and the running benchmark.

    Shows the daemon's run or anyone's, and the last results when nothing runs. It only reads, so
    it cannot disturb a run.

    Keys: 1, 2 and 3 (or Tab) switch between live, results and history; s sorts; the arrows
    scroll; q quits.

    \b
      edge top
    """
    from edge.report.nights import record_dead_nights
    from edge.tui import app

    record_dead_nights(with_reports=False)
    output = console()
    if as_json:
        print_json(app.one_look())
    elif once or not sys.stdout.isatty() or output.is_dumb_terminal:
        click.echo(app.plain_frame(output.width))
    else:
        app.watch(output)
