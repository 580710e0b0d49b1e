"""A run's variants in the order, and with the numbers, that every table and plot shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.analyse.ranking import is_fit
from edge.analyse.rounds import Rounds, all_rounds
from edge.records.results import Document, Row
from edge.report.text import variant_name


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    row: Row
    rounds: Rounds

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
    ordered = sorted(zip(rows, all_rounds(document.raw), strict=True), key=lambda it: _place(it[0]))
    return [
        Entry(number, variant_name(row, rows), row, rounds)
        for number, (row, rounds) in enumerate(ordered, start=1)
    ]


def by_pace(entries: Sequence[Entry]) -> dict[float | None, list[Entry]]:
    groups: dict[float | None, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.row.fps, []).append(entry)
    return groups


def one_per_file(entries: Sequence[Entry]) -> list[Entry]:
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(entry.row.file, entry)
    return list(first.values())


def _place(row: Row) -> tuple[float, bool, float]:
    energy = row.energy_j_per_image
    return row.fps or 0.0, not is_fit(row), energy.value if energy else math.inf
