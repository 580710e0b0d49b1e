"""The limits that `edge pick` and `edge tune` share."""

import click

from edge.cli.options import F
from edge.config import values


def amount(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else values.number(text, 0.001, 1_000_000)
    except ValueError as error:
        raise click.BadParameter(f"give {error}.") from None


def _accuracy(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        value = values.number(text.strip().removesuffix("%"), 0, 100)
    except ValueError:
        raise click.BadParameter("give a percentage such as 90%, or a fraction: 0.9.") from None
    return round(value / 100, 12) if "%" in text or value > 1 else value


def limit_options(command: F) -> F:
    for flag, metavar, parse, help_text in (
        ("--max-memory-mb", "MB", amount, "The most resident memory."),
        ("--max-latency-ms", "MS", amount, "The most time from frame to label, at p99."),
        ("--min-accuracy", "90%", _accuracy, "The least top-1 accuracy; 0.9 works too."),
    ):
        command = click.option(flag, metavar=metavar, callback=parse, help=help_text)(command)
    return command
