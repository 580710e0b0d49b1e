"""Reports for the terminal. A run's is one table that fits 80 columns, then what it means."""

import io
import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.naming import grouped, pace, variant_kind
from edge.analyse.ranking import is_fit, job_of, joules
from edge.records.fleet import Fleet
from edge.records.results import P99_FRAMES, Document, Interval, Row, Summary
from edge.report.columns import TAIL_LATENCY, Column, results_for, status, value_at
from edge.report.commands import command_blocks, command_conclusions
from edge.report.conclusion import Answer, answers, conclusions, notes, problems
from edge.report.first_screen import remarks, verdicts
from edge.report.page.fleet import fleet_page
from edge.report.parts import STYLES, Cell, Statement
from edge.report.text import energy_note, idle_note, margin
from edge.runtimes import RUNTIMES
from edge.wording import counted, printable

_WIDE_COLUMNS = 100
_FILE_COLUMNS = 120
_SCREEN_LINES = 24
_MOST_RIVALS = 4
_FEWEST_ROWS = 5


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return _as_text(lambda console: print_table(document, console, is_complete=True))


def render_fleet(fleet: Fleet) -> str:
    return _as_text(lambda console: print_fleet(fleet, console))


def print_table(document: Document, console: Console, is_complete: bool = False) -> None:
    """The table and the answer, on one screen. A complete report has every sentence."""
    console.print(_heading(document))
    if document.commands:
        console.print()
        print_paragraphs(([block] for block in command_blocks(document)), console)
        console.print()
        _print_legend(document, None, console)
        _print_ending(document, [*command_conclusions(document), *_all_remarks(document)], console)
    elif not document.results:
        _print_ending(document, _all_remarks(document), console)
    elif is_complete:
        table = _table(document, document.results, answers(document), console)
        console.print(table)
        _print_legend(document, table, console)
        _print_ending(document, [*conclusions(document), *_all_remarks(document)], console)
    else:
        _print_screen(document, console)


def _all_remarks(document: Document) -> list[Statement]:
    return [
        *(Statement(problem, tone="warn") for problem in problems(document)),
        *(Statement(note, tone="quiet") for note in notes(document)),
    ]


def _print_screen(document: Document, console: Console) -> None:
    """Comparisons give way first, and then, on a terminal alone, the costliest rows."""
    rows, found = document.results, answers(document)
    said = remarks(document, found)
    said.append(Statement(f"The rest: edge report {document.id} -o report.html", tone="quiet"))
    height = console.height if console.is_terminal else _SCREEN_LINES
    room = height - 1 - _lines(console, lambda out: out.print(_heading(document)))  # 1: the prompt
    table = _table(document, rows, found, console)
    room -= _lines(console, partial(_print_legend, document, table))
    table_lines = _lines(console, lambda out: out.print(table))
    for most_rivals in range(_MOST_RIVALS, 0, -1):
        ending = [*verdicts(found, rows, most_rivals), *said]
        excess = table_lines + _lines(console, partial(_print_ending, document, ending)) - room
        if excess <= 0:
            break
    shown = rows
    if excess > 0 and console.is_terminal and len(rows) > 2 * _FEWEST_ROWS:
        count = max(_FEWEST_ROWS, len(rows) * (table_lines - excess - 3) // (table_lines - 2))
        shown = _leading(rows, found, count)
        table = _table(document, shown, found, console)
    console.print(table)
    if left_out := len(rows) - len(shown):
        console.print(Text(f"… and {left_out} more: edge report {document.id} | less", "dim"))
    _print_legend(document, table, console)
    _print_ending(document, ending, console)


def _leading(rows: Sequence[Row], found: Sequence[Answer], count: int) -> list[Row]:
    """The answers, then the cheapest of each section in turn. They keep the run's order."""
    leaders = {id(answer.row) for answer in found}

    def merit(row: Row) -> tuple[bool, bool, float]:
        return id(row) not in leaders, not is_fit(row), joules(row)

    places = {
        id(row): place
        for section in grouped(((job_of(row), row.fps), row) for row in rows).values()
        for place, row in enumerate(sorted(section, key=merit))
    }
    kept = set(sorted(places, key=places.__getitem__)[:count]) | leaders
    return [row for row in rows if id(row) in kept]


def _lines(console: Console, show: Callable[[Console], None]) -> int:
    return _as_text(show, console.width).count("\n")


def _print_ending(document: Document, statements: Sequence[Statement], console: Console) -> None:
    console.print()
    print_statements(statements, console, hanging=4)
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


def _as_text(show: Callable[[Console], None], width: int = _FILE_COLUMNS) -> str:
    text = io.StringIO()
    show(Console(file=text, width=width, color_system=None, markup=False, emoji=False))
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


def _print_legend(document: Document, table: Table | None, console: Console) -> None:
    rows = document.results
    legend = energy_note(document.power) + idle_note(document.power)
    rounds = sorted({row.rounds for row in rows if row.rounds})
    if rounds and rounds[-1] > 1:
        count = f"{rounds[0]}–{rounds[-1]}" if len(rounds) > 1 else rounds[0]
        legend += f" ± is a 95% interval across {count} rounds."
    few = sorted({row.images for row in rows if row.latency_ms and row.latency_ms.p99 is None})
    if few and table and any(column.header == TAIL_LATENCY.heading for column in table.columns):
        frames = (f"{few[0]} to " if len(few) > 1 else "") + counted(few[-1], "frame")
        legend += f" * The slowest of {frames}: a p99 needs {P99_FRAMES}."
    print_statements([Statement(legend, tone="quiet")], console)


def _table(
    document: Document, rows: Sequence[Row], found: Sequence[Answer], console: Console
) -> Table:
    """Where it is too wide, p99 goes, then runtimes take their short names, then names wrap."""
    is_wide = console.width >= _WIDE_COLUMNS
    has_threads = len({row.threads for row in document.results}) > 1
    leaders = {id(answer.row) for answer in found if answer.factors}
    has_tasks = len({row.task for row in rows if row.preprocessing}) > 1
    sections = grouped(((row.task if has_tasks else "", row.fps), row) for row in rows)
    has_paces = any(row.fps is not None for row in rows)
    unbounded = console.options.update_width(10 * console.width)
    for has_room, is_spelt_out in ((True, True), (False, True), (False, False)):
        fits = {"always": True, "if room": has_room or is_wide, "if wide": is_wide, "never": False}
        columns = [
            each
            for each in results_for(document.results)
            if fits[each.in_terminal] and any(map(each.cell, rows))
        ]
        headings = [*(["Thr"] if has_threads else []), *(column.heading for column in columns), ""]
        table = new_table(["Model", "Variant"], headings, gap=int(is_wide))
        for (task, fps), group in sections.items():
            if title := f"{task} {f'at {pace(fps)}' if has_paces else ''}".strip():
                table.add_row(Text(title, "italic"))
            for row in group:
                runtime = RUNTIMES[row.runtime]
                table.add_row(
                    Text(printable(row.model)),
                    f"{variant_kind(row)} {runtime.title if is_spelt_out else runtime.short_title}",
                    *([str(row.threads)] if has_threads else []),
                    *(_figure(column, row) for column in columns),
                    styled(status(row.status)),
                    style="bold" if id(row) in leaders else None,
                )
        if console.measure(table, options=unbounded).maximum <= console.width:
            break
    return table


def _figure(column: Column, row: Row) -> Text:
    found = value_at(row, column.path)
    if not isinstance(found, Interval):
        return Text(column.bare(row))
    spread = margin(found)
    return styled(Cell(f" {column.bare(row)}", spread and f"{spread:<5}"))
