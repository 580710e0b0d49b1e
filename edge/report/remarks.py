"""A run's problems and notes, each said once with the variants that it concerns."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from edge.models.conventions import describe_normalization
from edge.records.doubts import Kind
from edge.records.model import Normalization
from edge.records.results import Document, Row, VariantId
from edge.report.text import printable, variant_name

Named = TypeVar("Named", bound=Row | VariantId)

_MOST_NAMED = 4


def problems(document: Document) -> list[str]:
    found = _grouped(document.results, lambda row: [*row.problems, *_unreadable(row)])
    if document.status == "interrupted" and document.results:
        found.insert(0, "The run was interrupted: these figures are from its finished windows.")
    if unfinished := [
        d for row in document.results for d in row.doubts if d.kind is Kind.UNFINISHED
    ]:
        found.insert(1, f"No variant is ranked, as {unfinished[0].text}.")
    return found


def notes(document: Document) -> list[str]:
    plan = document.raw.plan
    general = [*filter(None, [plan.meter.note]), *plan.notes]
    return [*map(printable, general), *_grouped(document.results, _row_notes)]


def subjects_of(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> dict[str, str]:
    """Each remark once, with the variants that it concerns."""
    concerned: dict[str, list[str]] = {}
    for row in rows:
        for remark in remarks_of(row):
            concerned.setdefault(printable(remark), []).append(variant_name(row, rows))
    return {
        remark: "All variants" if len(names) == len(rows) > 1 else _some(names, most_named)
        for remark, names in concerned.items()
    }


def _row_notes(row: Row) -> list[str]:
    used = row.preprocessing
    if not (row.accuracy and used and used.mean and used.std):
        return row.notes
    scaling = describe_normalization(Normalization(used.mean, used.std, used.bgr))
    fitted = "stretched" if used.resize == "stretch" else "cropped"
    origin = f" (from {used.origin})" if used.origin else ""
    return [
        f"preprocessing was {scaling}{origin}, {fitted} to {used.width}x{used.height}.",
        *row.notes,
    ]


def _unreadable(row: Row) -> list[str]:
    if not row.accuracy or not (files := row.accuracy.unreadable):
        return []
    return [f"accuracy leaves out {len(files)} unreadable image(s): {_some(files, _MOST_NAMED)}"]


def _grouped(rows: Sequence[Row], remarks_of: Callable[[Row], list[str]]) -> list[str]:
    subjects = subjects_of(rows, remarks_of, _MOST_NAMED)
    return [f"{subject}: {remark}" for remark, subject in subjects.items()]


def _some(names: Sequence[str], most: int | None) -> str:
    rest = len(names) - len(names[:most])
    return "; ".join(names[:most]) + f" and {rest} more" * bool(rest)
