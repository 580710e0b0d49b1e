"""The pieces of a report. All strings are plain text, which each format escapes in its own way."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Literal, NamedTuple, TypeVar

from edge.report.text import MISSING

T = TypeVar("T")

Tone = Literal["", "good", "warn", "bad", "quiet"]
# In a terminal. The page's colours are in page.css.
STYLES: dict[Tone, str] = {"": "", "good": "green", "warn": "yellow", "bad": "red", "quiet": "dim"}


class Cell(NamedTuple):
    text: str
    aside: str = ""  # an interval or a unit, set more quietly
    tone: Tone = ""


Columns = Mapping[str, Callable[[T], Cell | str | None]]


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[Cell]]
    text_columns: int  # these come first and align left; the rest hold numbers
    note: str = ""


@dataclass(frozen=True)
class Plot:
    svg: str
    caption: str


@dataclass(frozen=True)
class Sheet:
    """One model file's classes. `confusion` has a row of (count, share) for each of `labels`."""

    title: str
    aside: str
    tables: list[Table]
    labels: list[str] = field(default_factory=list)
    confusion: list[list[tuple[int, float]]] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    sheets: Sequence[Sheet] = ()
    facts: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.tables or self.plots or self.sheets or self.facts)


class Need(IntEnum):
    """Where a screen is full, the highest go first."""

    ESSENTIAL = auto()
    USEFUL = auto()
    MINOR = auto()
    SPARE = auto()


@dataclass(frozen=True)
class Statement:
    """A sentence, with those that stand indented under it. A page shows one level of them."""

    text: str
    details: Sequence["Statement | str"] = ()
    tone: Tone = ""
    is_bold: bool = False
    need: Need = Need.ESSENTIAL
    is_code: bool = False  # so it is never wrapped

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    basis: str
    conclusion: list[Statement]
    problems: list[Statement]
    sections: list[Section]
    highlights: Mapping[str, Cell] = field(default_factory=dict)
    notes: Sequence[str] = ()


def tabulate(
    title: str, items: Sequence[T], names: Columns[T], figures: Columns[T], note: str = ""
) -> list[Table]:
    """A table, or none without items. A column that is None for every item is left out."""
    if not items:
        return []
    columns = {
        header: [cell(item) for item in items] for header, cell in {**names, **figures}.items()
    }
    shown = {
        header: cells
        for header, cells in columns.items()
        if any(cell is not None for cell in cells)
    }
    rows = [[_as_cell(cell) for cell in row] for row in zip(*shown.values(), strict=True)]
    return [Table(title, list(shown), rows, len(shown.keys() & names.keys()), note)]


def _as_cell(cell: Cell | str | None) -> Cell:
    return cell if isinstance(cell, Cell) else Cell(MISSING if cell is None else cell)


def split_at_code(text: str) -> list[str]:
    """Words, then what stood in backticks, then words again, and so on."""
    return re.split(r"(?<![^\s(])`(.+?)`(?![^\s.,;:)])", text)


def listed(
    heading: str, lines: Sequence[str], need: Need, most: int | None = None
) -> list[Statement]:
    """`need` is that of its first line. The others give way sooner."""
    if not lines:
        return []
    first, *others = lines[:most]
    others += ["and more, which --json lists"] if most and len(lines) > most else []
    details = [Statement(first), *(Statement(line, need=max(need, Need.MINOR)) for line in others)]
    return [Statement(heading, details, is_bold=True, need=need)]
