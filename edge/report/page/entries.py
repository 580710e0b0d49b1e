"""A run's variants in the order, and with the numbers, that every table and plot shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.analyse.ranking import is_fit
from edge.analyse.series import Series, Tally
from edge.records.results import Document, Row
from edge.report.columns import ENERGY
from edge.report.text import grouped, variant_name


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    row: Row
    rounds: Series

    @property
    def is_fit(self) -> bool:
        return is_fit(self.row)

    @property
    def file_name(self) -> str:
        """Without threads and pace, which change nothing about the file or its answers."""
        return variant_name(self.row, [self.row])


def entries_of(document: Document) -> list[Entry]:
    """By pace, then cheapest first, with those that are unfit to ship last."""
    rows = document.results
    ordered = sorted(
        zip(rows, Tally(document.raw).series, strict=True), key=lambda it: _place(it[0])
    )
    return [
        Entry(number, variant_name(row, rows), row, rounds)
        for number, (row, rounds) in enumerate(ordered, start=1)
    ]


def by_pace(entries: Sequence[Entry]) -> dict[float | None, list[Entry]]:
    return grouped((entry.row.fps, entry) for entry in entries)


def one_per_file(entries: Sequence[Entry]) -> list[Entry]:
    """And per runtime and arithmetic, which change a file's answers too."""
    groups = grouped(((it.row.file, it.file_name), it) for it in entries)
    return [group[0] for group in groups.values()]


def _place(row: Row) -> tuple[float, bool, float]:
    return row.fps or 0.0, not is_fit(row), ENERGY.value(row) or math.inf
