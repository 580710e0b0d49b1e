"""What every command prints with."""

import io
import os
import sys
from typing import TYPE_CHECKING, Any, TextIO

import click

from edge.errors import DeviceError, ExitCode

if TYPE_CHECKING:
    from rich.console import Console

_STDOUT = 1

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")


class _Outlet(io.FileIO):
    """Drops what is written once the reader has gone, so that a command still gives its verdict."""

    ends_command = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self.fileno())
            if self.fileno() == _STDOUT and not isinstance(error, BrokenPipeError):
                message = f"cannot write the output: {error.strerror}. Send it somewhere else."
                raise DeviceError(message) from None
        if self.ends_command:
            sys.exit(ExitCode.OK)
        return len(data)


def guard_streams() -> None:
    """Makes a closed pipe harmless, and prints "?" for what the terminal's encoding lacks."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.__stdout__, "replace")
    if sys.__stderr__ and sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.__stderr__, "backslashreplace")


def end_with_reader() -> None:
    """For a command that only prints, and might do so for ever: a closed pipe ends it."""
    outlet = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(outlet, _Outlet):
        outlet.ends_command = True


def _guarded(stream: TextIO, errors: str) -> TextIO:
    buffer = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, errors, line_buffering=True)


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def console(stderr: bool = False) -> "Console":
    """A console that takes strings as text, since they hold users' names."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def remark(text: str, kind: str = "note") -> None:
    from edge.wording import printable

    click.echo(f"{kind}: {printable(text)}", err=True)
