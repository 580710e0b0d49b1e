"""The formats of a report. A new one is a module in edge.report and a line in FORMATS.

The module has render(document, history) and, if it suits a fleet too, render_fleet(fleet).
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from edge.errors import InputError

if TYPE_CHECKING:
    from edge.records.fleet import Fleet
    from edge.records.results import Document, Summary


class Format(NamedTuple):
    module: str  # imported only when it is asked for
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
    text: str = _module(format).render(document, history)
    return text


def fleet_renderer(format: str) -> Callable[["Fleet"], str] | None:
    return getattr(_module(format), "render_fleet", None)


def _module(format: str) -> ModuleType:
    return import_module(f"edge.report.{FORMATS[format].module}")


def format_of(path: Path) -> str:
    for name, format in FORMATS.items():
        if path.suffix.lower() in format.suffixes:
            return name
    known = ", ".join(format.suffixes[0] for format in FORMATS.values())
    raise InputError(
        f"cannot tell a format from the name {path}: end it in {known}, or add --format"
    )
