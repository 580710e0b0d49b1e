"""A run's variants in the order, and with the numbers, that every table and plot shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.analyse.naming import grouped, variant_name
from edge.analyse.ranking import is_fit
from edge.analyse.series import Series, Tally
from edge.records.results import Document, Row
from edge.report.columns import ENERGY, Column, results_for
from edge.report.conclusion import TaskWords, task_words
from edge.tasks import TASKS


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    row: Row
    rounds: Series
    model: int  # index into Plan.models
    columns: Sequence[Column]  # in the units that suit the whole run

    @property
    def is_fit(self) -> bool:
        return is_fit(self.row)

    @property
    def energy(self) -> Column:
        return self.columns[0]

    @property
    def words(self) -> TaskWords:
        return task_words(self.row)

    @property
    def file_name(self) -> str:
        """Without threads and pace, which change nothing about the file or its answers."""
        return variant_name(self.row, [self.row])


def entries_of(document: Document) -> list[Entry]:
    """By task and pace, then cheapest first, with those that are unfit to ship last."""
    rows = document.results
    columns = results_for(rows)
    variants = zip(rows, Tally(document.raw).series, document.raw.plan.variants, strict=True)
    ordered = sorted(variants, key=lambda it: _place(it[0]))
    return [
        Entry(number, variant_name(row, rows), row, rounds, variant.model, columns)
        for number, (row, rounds, variant) in enumerate(ordered, start=1)
    ]


def by_task(entries: Sequence[Entry]) -> dict[TaskWords, list[Entry]]:
    return grouped((entry.words, entry) for entry in entries)


def by_pace(entries: Sequence[Entry]) -> dict[float | None, list[Entry]]:
    return grouped((entry.row.fps, entry) for entry in entries)


def one_per_file(entries: Sequence[Entry]) -> list[Entry]:
    """And per runtime and arithmetic, which change a file's answers too."""
    groups = grouped(((it.row.file, it.file_name), it) for it in entries)
    return [group[0] for group in groups.values()]


def _place(row: Row) -> tuple[int, float, bool, float]:
    task = [*TASKS, row.task].index(row.task)
    return task, row.fps or 0.0, not is_fit(row), ENERGY.value(row) or math.inf
