"""What `edge calibrate` says and asks while it runs."""

import re
import sys

import click

from edge.bench.calibration import Operator
from edge.errors import InputError
from edge.report.text import printable

_WATTS = re.compile(r"(\d+(?:[.,]\d+)?) *w?", re.IGNORECASE)


class Terminal(Operator):
    def waiting(self, holder: str) -> None:
        click.echo(printable(f"Waiting for {holder} to end."), err=True)

    def begin(self, number: int, count: int, name: str) -> None:
        click.echo(printable(f"Load {number} of {count}: {name}"), err=True)

    def read_meter(self, possible_w: tuple[float, float]) -> float:
        low_w, high_w = possible_w
        advice = f"type one number of watts, from {low_w:g} to {high_w:g}"
        while True:
            click.echo("  Watts on the meter: ", err=True, nl=not sys.stdin.isatty())
            line = sys.stdin.readline()
            match = _WATTS.fullmatch(line.strip())
            if match and low_w <= (power_w := float(match[1].replace(",", "."))) <= high_w:
                return power_w
            if not line:
                raise InputError(
                    "no watts were typed, so nothing was saved: "
                    "calibrate at a terminal, or name a sensor with --meter"
                )
            # In a pipe, asking again would pair each later reading with the wrong load.
            if not sys.stdin.isatty():
                raise InputError(f"'{line.strip()[:40]}' is no reading: {advice}")
            click.echo(f"  Please {advice}.", err=True)
