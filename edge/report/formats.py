"""The formats that a run can be rendered in. A new one is a module and a line in FORMATS."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.errors import InputError

if TYPE_CHECKING:
    from edge.records.results import Document, Summary


class Format(NamedTuple):
    module: str  # in edge.report, with render(document, history); imported when it is asked for
    suffixes: tuple[str, ...]


FORMATS = {
    "table": Format("terminal", (".txt",)),
    "json": Format("json", (".json",)),
    "csv": Format("csv", (".csv",)),
    "md": Format("markdown", (".md", ".markdown")),
    "html": Format("html", (".html", ".htm")),
    "prom": Format("prometheus", (".prom",)),
}

HISTORY_RUNS = 90  # how much of its series a report shows


def render(document: "Document", format: str, history: Sequence["Summary"] = ()) -> str:
    """`history` is the run's series, newest first."""
    text: str = import_module(f"edge.report.{FORMATS[format].module}").render(document, history)
    return text


def format_of(path: Path) -> str:
    for name, format in FORMATS.items():
        if path.suffix.lower() in format.suffixes:
            return name
    known = ", ".join(format.suffixes[0] for format in FORMATS.values())
    raise InputError(
        f"cannot tell a format from the name {path}: end it in {known}, or add --format"
    )
