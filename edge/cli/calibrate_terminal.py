"""What `edge calibrate` says and asks."""

import re
import sys

import click
from rich import box
from rich.table import Column, Table

from edge.analyse.calibration import Calibration
from edge.cli.output import console
from edge.errors import InputError
from edge.measure.calibration import Operator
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


def print_calibration(calibration: Calibration) -> None:
    estimate, pmic = calibration.profile.estimate, calibration.profile.pmic
    has_pmic = calibration.steps[0].pmic_w is not None
    headers = ["meter W", "estimate W", *(["PMIC W"] if has_pmic else [])]
    columns = [Column(header, justify="right", no_wrap=True) for header in headers]
    table = Table("load", *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for step in calibration.steps:
        fitted = [w for w in (step.estimate_w, step.pmic_w) if w is not None]
        cells = [f"{w:.2f} {w / step.meter_w - 1:+6.1%}" for w in fitted]
        table.add_row(printable(step.name), f"{step.meter_w:.2f}", *cells)
    out = console()
    out.print(table)
    out.print("Each load is predicted by a fit that left it out.\n", style="dim")
    out.print(
        f"Estimate: {estimate.idle_w:.2f} W + {estimate.load_w:.2f} W × "
        f"utilisation^{estimate.exponent:g}, within {estimate.error:.0%}"
    )
    if has_pmic and pmic:
        out.print(f"PMIC: {pmic.slope:.3f} × rails {pmic.offset_w:+.2f} W, within {pmic.error:.0%}")
    if calibration.caution:
        out.print(calibration.caution, style="yellow")
    saved = f"Saved in {calibration.file}. Later runs use it." if calibration.file else "Not saved."
    out.print(printable(saved), soft_wrap=True)
