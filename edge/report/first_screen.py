"""What the terminal says under a run's table. The page and the JSON have the rest.

It keeps the answer, what is not known about that variant, and whatever makes any figure wrong,
missing or unsafe.
"""

from collections.abc import Iterator, Sequence

from edge.analyse.naming import names_of, remark_lines, subjects_of
from edge.analyse.parity import evidence_of
from edge.analyse.ranking import int8_slowdowns
from edge.records.doubts import Kind
from edge.records.results import Document, Row
from edge.report.conclusion import (
    MOST_NAMED,
    NO_ANSWER,
    Answer,
    caveats,
    comparisons,
    headline,
    problems,
    run_notes,
    slowdown,
    soaked,
    too_slow,
)
from edge.report.parts import Statement, Tone
from edge.tasks.other import Other
from edge.wording import printable

_UNSAFE = (Kind.UNDER_THE_BAR, Kind.DISAGREES, Kind.UNCHECKED)  # though the row's status is ok
_SAID_ELSEWHERE = (Kind.UNSCORED, Kind.NOT_DECODED)  # as a problem, and as a note


def verdicts(found: Sequence[Answer], rows: Sequence[Row], most_rivals: int) -> list[Statement]:
    statements: list[Statement] = []
    for answer in found:
        row, details = answer.row, comparisons(answer, rows, most_rivals)
        is_new = all(it.row.file != row.file for it in found[: len(statements)])
        if is_new and row.parity and row.parity.verdict == "pass" and row.arithmetic != "fp32":
            details.append(f"passes the 99% bar: it {evidence_of(row, row.parity, is_brief=True)}")
        details += caveats(answer, rows)
        doubts = [it.text for it in answer.cautions if is_new and it.kind not in _SAID_ELSEWHERE]
        lines: list[Statement | str] = [
            *details,
            *(Statement(doubt, tone="warn") for doubt in doubts),
        ]
        tone: Tone = "good" if answer.is_shippable else ""
        statements.append(Statement(headline(answer, rows), lines, tone, is_bold=True))
    return statements


def remarks(document: Document, found: Sequence[Answer]) -> list[Statement]:
    rows = document.results
    leaders = {id(answer.row) for answer in found}
    with_lost_images = {
        document.raw.plan.models[each.model].file
        for each in document.raw.evaluations
        if each.unreadable and each.boxes
    }

    def doubts_of(row: Row) -> list[str]:
        return [doubt.text for doubt in row.doubts if doubt.kind in _UNSAFE]

    def notes_of(row: Row) -> list[str]:
        leads = id(row) in leaders or not found
        matters = leads or row.task == Other.name or row.file in with_lost_images
        return row.notes if matters else []

    wanted = {printable(note) for row in rows for note in notes_of(row)}
    notes = [
        f"{subject}: {note}"
        for note, subject in subjects_of(rows, lambda row: row.notes, MOST_NAMED).items()
        if note in wanted
    ]
    warnings = [*problems(document), *remark_lines(rows, doubts_of, MOST_NAMED), *_too_slow(rows)]
    findings = [] if found or document.check else [NO_ANSWER]
    findings += [*_slowdowns(document), *(line for row in rows for line in soaked(row, rows))]
    return [
        *map(Statement, findings),
        *(Statement(line, tone="warn") for line in warnings),
        *(Statement(line, tone="quiet") for line in [*run_notes(document), *notes]),
    ]


def _too_slow(rows: Sequence[Row]) -> list[str]:
    slow = [row for row in rows if any(too_slow(row, rows))]
    if len(slow) > 1:
        return [f"{names_of(slow, rows, MOST_NAMED)}: cannot keep up. Lower --fps to their img/s."]
    return [line for row in slow for line in too_slow(row, rows)]


def _slowdowns(document: Document) -> Iterator[str]:
    rows, factors = document.results, int8_slowdowns(document)
    if len(factors) == 1:
        yield slowdown(factors[0], rows)
    elif factors:
        yield f"INT8 is slower than FP32: {names_of([it.other for it in factors], rows, 2)}."
