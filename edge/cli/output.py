"""What every command prints with."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def console(stderr: bool = False) -> "Console":
    """A console that takes strings as text, since they hold users' names."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def remark(text: str, kind: str = "note") -> None:
    from edge.report.text import printable

    click.echo(f"{kind}: {printable(text)}", err=True)
