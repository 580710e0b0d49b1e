"""Reports for the terminal. A run's is one table that fits 80 columns, then what it means."""

import io
import textwrap
from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.ranking import rank
from edge.records.fleet import Fleet
from edge.records.results import P99_FRAMES, Document, Interval, Row, Summary
from edge.report.columns import RESULTS, Column, status, value_at
from edge.report.commands import command_blocks, command_conclusions
from edge.report.conclusion import conclusions, notes, problems
from edge.report.page.fleet import fleet_page
from edge.report.parts import STYLES, Cell, Statement
from edge.report.text import (
    energy_note,
    grouped,
    idle_note,
    margin,
    pace,
    printable,
    variant_kind,
)
from edge.runtimes import RUNTIMES
from edge.wording import counted

_WIDE_COLUMNS = 100
_FILE_COLUMNS = 120


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return _as_text(lambda console: print_table(document, console))


def render_fleet(fleet: Fleet) -> str:
    return _as_text(lambda console: print_fleet(fleet, console))


def print_table(document: Document, console: Console) -> None:
    console.print(_heading(document))
    console.print()
    if document.commands:
        print_paragraphs(([block] for block in command_blocks(document)), console)
        console.print()
    elif document.results:
        console.print(_table(document, is_wide=console.width >= _WIDE_COLUMNS))
    if document.results:
        print_statements([Statement(_legend(document), tone="quiet")], console)
    for paragraph in (
        list(command_conclusions(document)) if document.commands else conclusions(document),
        [Statement(problem, tone="warn") for problem in problems(document)],
        [Statement(note, tone="quiet") for note in notes(document)],
    ):
        if paragraph:
            console.print()
        print_statements(paragraph, console, hanging=4)
    if check := document.check:
        console.print(Text(f"\n{printable(check.headline)}", "bold"), soft_wrap=True)
        print_statements(check.details, console, indent=2, hanging=4)


def print_fleet(fleet: Fleet, console: Console) -> None:
    page = fleet_page(fleet)
    console.print(Text(printable(page.title), "bold"), Text(page.subtitle), sep="\n")
    for table in (table for section in page.sections for table in section.tables):
        shown = new_table(table.headers[: table.text_columns], table.headers[table.text_columns :])
        for row in table.rows:
            shown.add_row(*map(styled, row))
        console.print(Text(f"\n{printable(table.title)}", "italic"))
        console.print(shown)
        if table.note:
            console.print(Text(table.note, "dim"))
    console.print()
    print_statements([*page.conclusion, *page.problems], console)


def print_paragraphs(paragraphs: Iterable[Sequence[Statement]], console: Console) -> None:
    for number, paragraph in enumerate(filter(None, paragraphs)):
        if number:
            console.print()
        print_statements(paragraph, console)


def print_statements(
    statements: Iterable[Statement | str], console: Console, indent: int = 0, hanging: int = 0
) -> None:
    """`hanging` is the least indent of a wrapped line after the first."""
    for each in statements:
        statement = Statement(each) if isinstance(each, str) else each
        style = f"bold {STYLES[statement.tone]}" if statement.is_bold else STYLES[statement.tone]
        wrapped = textwrap.fill(
            printable(statement.text),
            max(console.width, 20),
            initial_indent=" " * indent,
            subsequent_indent=" " * max(indent, hanging),
            break_long_words=False,  # so that a path can be copied
            break_on_hyphens=False,
        )
        console.print(Text(wrapped, style), soft_wrap=True)
        print_statements(statement.details, console, indent + 2, hanging)


def new_table(names: Sequence[str], figures: Sequence[str], gap: int = 1) -> Table:
    """Names align left and figures right. Only the first column wraps."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, gap, 0, 0))
    for place, heading in enumerate(names):
        table.add_column(heading, no_wrap=place > 0, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def styled(cell: Cell) -> Text:
    aside = f" {cell.aside}" if cell.aside else ""
    return Text.assemble((printable(cell.text), STYLES[cell.tone]), (aside, "dim"))


def _as_text(show: Callable[[Console], None]) -> str:
    text = io.StringIO()
    show(Console(file=text, width=_FILE_COLUMNS, color_system=None, markup=False, emoji=False))
    return text.getvalue()


def _heading(document: Document) -> Text:
    width, height = document.raw.plan.frame_size
    threads = {row.threads for row in document.results}
    facts = [document.machine.board, f"frames: {document.frames} at {width}x{height}"]
    if document.commands:
        del facts[1:]
    elif len(threads) == 1:
        facts.insert(1, counted(threads.pop(), "thread"))
    return Text.assemble(
        (printable(document.name), "bold"),
        printable(f"  run {document.id}\n{', '.join(facts)}"),
    )


def _legend(document: Document) -> str:
    rows = document.results
    legend = energy_note(document.power) + idle_note(document.power)
    rounds = sorted({row.rounds for row in rows if row.rounds})
    if rounds and rounds[-1] > 1:
        count = f"{rounds[0]}–{rounds[-1]}" if len(rounds) > 1 else rounds[0]
        legend += f" ± is a 95% interval across {count} rounds."
    few = sorted({row.images for row in rows if row.latency_ms and row.latency_ms.p99 is None})
    if few and not document.commands:
        frames = (f"{few[0]} to " if len(few) > 1 else "") + counted(few[-1], "frame")
        legend += f" * The slowest of {frames}: a p99 needs {P99_FRAMES}."
    return legend


def _table(document: Document, is_wide: bool) -> Table:
    rows = document.results
    has_threads = len({row.threads for row in rows}) > 1
    has_room = is_wide or not (has_threads and any(row.accuracy for row in rows))
    fits = {"always": True, "if room": has_room, "if wide": is_wide, "never": False}
    columns = [each for each in RESULTS if fits[each.in_terminal] and any(map(each.cell, rows))]
    headings = [*(["Thr"] if has_threads else []), *(column.heading for column in columns), ""]
    table = new_table(["Model", "Variant"], headings, gap=int(is_wide))
    cheapest = [ranking.cheapest for ranking in rank(document) if ranking.others]
    paces = grouped((row.fps, row) for row in rows)
    for fps, group in paces.items():
        if len(paces) > 1 or fps is not None:
            table.add_row(Text(f"at {pace(fps)}", "italic"))
        for row in group:
            table.add_row(
                Text(printable(row.model)),
                f"{variant_kind(row).lower()} {RUNTIMES[row.runtime].short_title}",
                *([str(row.threads)] if has_threads else []),
                *(_figure(column, row) for column in columns),
                styled(status(row.status)),
                style="bold" if any(row is best for best in cheapest) else None,
            )
    return table


def _figure(column: Column, row: Row) -> Text:
    found = value_at(row, column.path)
    if not isinstance(found, Interval):
        return Text(column.bare(row))
    spread = margin(found)
    return styled(Cell(f" {column.bare(row)}", spread and f"{spread:<5}"))
