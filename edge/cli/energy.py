"""`edge energy`: what the board used, from the daemon's ledger or watched now. No numpy."""

import signal
import sys
from collections.abc import Iterable

import click
from rich.live import Live
from rich.text import Text

from edge.analyse.usage import usage
from edge.cli.options import count, duration, options_from, shared_options
from edge.cli.output import console, json_option, print_json, remark
from edge.config.places import places
from edge.errors import ExitCode, InputError
from edge.meter.watch import Watch
from edge.meter.watching import summed, watch_board
from edge.report.text import energy
from edge.signals import catching
from edge.store.ledger import read_ledger
from edge.tui.energy import span, usage_lines, watched_lines
from edge.tui.terminal import for_this_terminal
from edge.wording import counted

_DAYS_SHOWN = 7


@click.command()
@click.option(
    "--days",
    callback=count,
    metavar="N",
    help=f"The latest N days with readings. [default: {_DAYS_SHOWN}; with --json, all]",
)
@click.option(
    "--for",
    "duration_s",
    metavar="TIME",
    callback=duration,
    help="Watch the board now, for a time such as 30s or 10m. Ctrl-C ends it early.",
)
@shared_options("power")
@json_option
def command(days: int | None, duration_s: float | None, power: str | None, as_json: bool) -> None:
    """Show the energy that the board used, by day and hour, as `edge daemon` logged it.

    With --for it watches the board now, and needs no daemon.

    \b
      edge energy --days 30
      edge energy --for 10m
    """
    if duration_s is None:
        if power is not None:
            raise click.UsageError("--power goes with --for. The ledger uses the daemon's sensor.")
        _show_ledger(days, as_json)
    elif days:
        raise click.UsageError("--days reads the ledger and --for watches now: give one of them.")
    else:
        _watch(duration_s, options_from({"power": power}).power, as_json)


def _show_ledger(days: int | None, as_json: bool) -> None:
    entries, damaged = read_ledger()
    if damaged:
        remark(
            f"{places().ledger_file} has {counted(damaged, 'damaged record')}, whose time counts "
            "as a gap. Check the SD card.",
            "warning",
        )
    if as_json:
        print_json(usage(entries, days))
    elif entries:
        _print(usage_lines(usage(entries, days or _DAYS_SHOWN), console().width))
    else:
        click.echo("The ledger is empty. `edge daemon` fills it while it has power readings.")
        click.echo("To watch the board now, run `edge energy --for 1m`.")


def _watch(duration_s: float, power: str | None, as_json: bool) -> None:
    arrived: set[int] = set()

    def wait(seconds: float) -> bool:
        arrived.update(signals.wait(seconds)[0])
        return bool(arrived)

    with (
        catching(signal.SIGINT, signal.SIGTERM) as signals,
        Watch(power, whole_board=True) as watch,
    ):
        if duration_s < watch.shortest_s:
            raise InputError(
                f"--for {duration_s:g}s is too short for the {watch.meter.source} sensor: "
                f"give {watch.shortest_s:.2g}s or more."
            )
        if watch.meter.note:
            remark(watch.meter.note)
        stderr = console(stderr=True)
        stderr.quiet = not stderr.is_terminal
        with Live(console=stderr, transient=True, auto_refresh=False) as live:
            elapsed_s = 0.0
            for pieces in watch_board(watch, duration_s, wait):
                elapsed_s += pieces[-1].seconds
                watts = energy(pieces[-1].power_w, watch.meter.basis)
                left = span(max(0.0, duration_s - elapsed_s))
                live.update(Text(f"{watts} W, {left} left. Ctrl-C ends it early."), refresh=True)
    if arrived and all(piece.energy_j is None for piece in pieces):
        remark("it ended before the sensor had given enough readings.")
        sys.exit(ExitCode.INTERRUPTED)
    watched = summed(pieces, watch.meter)
    if as_json:
        print_json(watched)
    else:
        _print(watched_lines(watched, [piece.power_w for piece in pieces], console().width))
    if watched.problem:
        remark(f"the figures leave out {span(watched.gap_s)}: {watched.problem}", "warning")
    if arrived or watched.problem:
        sys.exit(ExitCode.INTERRUPTED if arrived else ExitCode.FAILED)


def _print(lines: Iterable[Text]) -> None:
    terminal = console()
    for line in lines:
        line.rstrip()
        line.plain = for_this_terminal(line.plain)
        terminal.print(line, soft_wrap=True)
