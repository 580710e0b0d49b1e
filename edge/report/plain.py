"""The terminal's tables as plain text, for a file."""

import io
from collections.abc import Callable, Sequence

from rich.console import Console

from edge.records.results import Document, Summary
from edge.report.table import print_table

_WIDTH = 120


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return as_text(lambda console: print_table(document, console))


def as_text(show: Callable[[Console], None]) -> str:
    text = io.StringIO()
    show(Console(file=text, width=_WIDTH, color_system=None, markup=False, emoji=False))
    return text.getvalue()
