"""Indented, styled sentences, wrapped to the terminal."""

import textwrap
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from edge.report.text import printable

Line = tuple[int, str, str]  # indent, text, style


def print_lines(lines: Iterator[Line], console: Console) -> None:
    for indent, text, style in lines:
        if text.startswith("\n"):
            console.print()
        # A path is never broken, so that it can be copied.
        for line in textwrap.wrap(
            printable(text.lstrip("\n")),
            max(console.width - indent, 20),
            break_long_words=False,
            break_on_hyphens=False,
        ):
            console.print(Text(" " * indent + line, style), soft_wrap=True)
