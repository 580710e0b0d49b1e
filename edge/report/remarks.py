"""A run's problems and notes, each said once with the variants that it concerns."""

from collections.abc import Callable, Sequence

from edge.records.results import Document, Row
from edge.report.text import printable, variant_name

_MOST_NAMED = 4


def problems(document: Document) -> list[str]:
    found = _grouped(document.results, lambda row: [*row.problems, *_unreadable(row)])
    if document.status == "interrupted":
        found.insert(0, "The run was interrupted: these figures are from its finished windows.")
    return found


def notes(document: Document) -> list[str]:
    plan = document.raw.plan
    general = [*filter(None, [plan.meter.note]), *plan.notes]
    return [*map(printable, general), *_grouped(document.results, lambda row: row.notes)]


def _unreadable(row: Row) -> list[str]:
    if not row.accuracy or not (files := row.accuracy.unreadable):
        return []
    return [f"accuracy leaves out {len(files)} unreadable image(s): {_some(files)}"]


def _grouped(rows: Sequence[Row], remarks_of: Callable[[Row], list[str]]) -> list[str]:
    subjects: dict[str, list[str]] = {}
    for row in rows:
        for remark in remarks_of(row):
            subjects.setdefault(printable(remark), []).append(variant_name(row, rows))
    return [
        f"{'All variants' if len(names) == len(rows) > 1 else _some(names)}: {remark}"
        for remark, names in subjects.items()
    ]


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
