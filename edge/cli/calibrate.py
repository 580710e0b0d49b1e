"""`edge calibrate`: fit the estimate and the PMIC to a meter, and save the board's profile."""

import re
import sys

import click

from edge.bench.calibration import Operator, calibrate_board, save
from edge.cli.output import console, json_option, print_json
from edge.errors import InputError
from edge.wording import printable

_WATTS = re.compile(r"(\d+(?:[.,]\d+)?) *w?", re.IGNORECASE)


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option(
    "--meter",
    type=click.Choice(["ina219", "hwmon", "typed"], case_sensitive=False),
    metavar="METER",
    help="ina219, hwmon or typed. [default: the sensor in the settings, else typed]",
)
@click.option(
    "--seconds", metavar="S", default="10", help="How long each load lasts. [default: 10]"
)
@click.option("--dry-run", is_flag=True, help="Show the fit, and save nothing.")
@json_option
def command(
    targets: tuple[str, ...], meter: str | None, seconds: str, dry_run: bool, as_json: bool
) -> None:
    """Correct this board's watts against a power meter.

    Runs the TARGET models (default: the starter) at a series of loads. The true watts come from a
    sensor, or you type them from a USB meter. The estimate from CPU time, and the readings of the
    Pi 5's power chip (PMIC), are fitted to them, and later runs use that fit.

    \b
      edge calibrate
    """
    from msgspec.structs import replace

    from edge.cli.options import options_from
    from edge.config.boards import check_can_save
    from edge.config.targets import resolve

    power = _power_choice(meter)
    flags = options_from({"seconds": seconds, "power": power, "source": "pattern"})
    request = resolve(targets or ["starter"], flags)
    # A suite may ask for accuracy or a soak, and neither belongs here.
    options = replace(request.options, data=None, classes=None, soak=False)
    if not dry_run:
        check_can_save()

    from edge.report.calibration import print_calibration

    if power == "estimate":
        click.echo("Watch your meter during each load, then type the watts it showed.", err=True)
    calibration = calibrate_board(replace(request, options=options), Terminal())
    if not dry_run:
        calibration = save(calibration)
    if as_json:
        print_json(calibration)
    else:
        print_calibration(calibration, console())


def _power_choice(meter: str | None) -> str:
    from edge.config.settings import load_settings

    sensor = load_settings().sensor
    choice = meter or (sensor.source if sensor else None)
    return choice if choice in ("ina219", "hwmon") else "estimate"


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
