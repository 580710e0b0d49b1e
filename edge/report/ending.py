"""What the terminal says under a run's table. The page and the JSON have the rest.

It keeps the answer, what is not known about that variant, and whatever makes any figure wrong,
missing or unsafe.
"""

from collections.abc import Sequence
from dataclasses import replace

from edge.analyse.naming import subjects_of
from edge.records.results import Check, Document, Row
from edge.report.columns import check_status
from edge.report.commands import command_conclusions
from edge.report.conclusion import (
    MOST_NAMED,
    Answer,
    answer_statements,
    conclusions,
    findings,
    no_answer,
    notes,
    run_notes,
    warnings,
)
from edge.report.parts import Need, Statement
from edge.report.screen import Paragraphs
from edge.tasks.other import Other
from edge.wording import printable

_FIRST_DETAILS, _LAST_DETAILS = 2, 2  # of a check: its first findings, and what to do


def short_ending(document: Document, found: Sequence[Answer], command: str) -> Paragraphs:
    """`command` reports this run again."""
    check = document.check
    if document.commands:
        answers = list(command_conclusions(document))
    elif document.raw.plan.is_gate and len(document.results) == 1:
        answers = []  # there is nothing to choose between
    else:
        answers = answer_statements(found, document.results) or (
            [] if check else [no_answer(document)]
        )
    if check and check.exit_code:
        answers = [replace(it, need=Need.MINOR) for it in answers]
    remarks = [
        *answers,
        *findings(document),
        *warnings(document),
        *(Statement(note, tone="quiet", need=Need.USEFUL) for note in run_notes(document)),
        *(Statement(it, tone="quiet", need=Need.MINOR) for it in _leaders_notes(document, found)),
        Statement(f"The rest: {command} -o report.html", tone="quiet"),
    ]
    return [[_verdict(check)] if check else [], remarks]


def complete_ending(document: Document) -> Paragraphs:
    found = (command_conclusions if document.commands else conclusions)(document)
    remarks = [
        *found,
        *warnings(document),
        *(Statement(it, tone="quiet") for it in notes(document)),
    ]
    return [[_verdict(document.check)] if document.check else [], remarks]


def _verdict(check: Check) -> Statement:
    middle = range(_FIRST_DETAILS, len(check.details) - _LAST_DETAILS)
    details = [
        Statement(line, need=Need.USEFUL if at in middle else Need.ESSENTIAL)
        for at, line in enumerate(check.details)
    ]
    return Statement(check.headline, details, check_status(check).tone, is_bold=True)


def _leaders_notes(document: Document, found: Sequence[Answer]) -> list[str]:
    """And those that say why another row lacks a figure."""
    rows = document.results
    leaders = {id(answer.row) for answer in found}

    def matters(row: Row) -> bool:
        leads = id(row) in leaders or not found
        return leads or row.task == Other.name

    wanted = {printable(note) for row in filter(matters, rows) for note in row.notes}
    subjects = subjects_of(rows, lambda row: row.notes, MOST_NAMED)
    return [f"{subject}: {note}" for note, subject in subjects.items() if note in wanted]
