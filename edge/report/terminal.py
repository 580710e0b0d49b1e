"""A run or a fleet for the terminal. A run's is one table that fits 80 columns, then its answer."""

import io
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.naming import grouped, pace, variant_kind
from edge.analyse.ranking import is_fit, job_of, joules
from edge.records.fleet import Fleet
from edge.records.results import P99_FRAMES, Document, Interval, Row, Summary
from edge.report.columns import TAIL_LATENCY, Column, results_for, status, value_at
from edge.report.commands import command_blocks
from edge.report.conclusion import Answer, answers, task_words
from edge.report.ending import complete_ending, short_ending
from edge.report.page.fleet import fleet_page
from edge.report.parts import Cell, Need, Statement
from edge.report.screen import (
    fitted,
    height_of,
    lines_of,
    new_table,
    print_parts,
    room_on,
    styled,
    wrap,
)
from edge.report.text import idle_note, margin, run_energy_note
from edge.runtimes import RUNTIMES
from edge.wording import counted, one_line, printable

_WIDE_COLUMNS = 100
_FILE_COLUMNS = 120
_FEWEST_ROWS = 4
_SHORTEST_PATH = 12


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    """For a file, which has every sentence."""

    def show(console: Console) -> None:
        print_parts(_top(document, answers(document), console), console)
        print_parts(lines_of(complete_ending(document), console.width), console)

    return _as_text(show)


def render_fleet(fleet: Fleet) -> str:
    return _as_text(lambda console: print_fleet(fleet, console))


def print_table(document: Document, console: Console, reference: str = "") -> None:
    """The table and the answer, on one screen. `reference` names the run, if its id does not.

    Minor sentences give way first, then the table tightens, and last its costliest rows go.
    A pipe loses only spare comparisons.
    """
    found = answers(document)
    command = f"edge report {reference or document.id}"
    ending = short_ending(document, found, command)

    def screen(top: Sequence[Text | Table], keep: Need) -> list[Text | Table]:
        room = room_on(console) - height_of(top, console)
        return [*top, *fitted(ending, console.width, room, keep)]

    def screens() -> Iterator[list[Text | Table]]:
        yield screen(
            _top(document, found, console), Need.USEFUL if console.is_terminal else Need.MINOR
        )
        if console.is_terminal and (rows := document.results):
            yield screen(_tight_top(document, rows, found, console), Need.ESSENTIAL)
            for count in range(min(len(rows) - 2, room_on(console)), _FEWEST_ROWS - 1, -1):
                shown = _leading(document, found, count)
                top = _tight_top(document, shown, found, console)
                top.insert(2, Text(f"… and {len(rows) - len(shown)} more: {command} | less", "dim"))
                yield screen(top, Need.ESSENTIAL)

    for parts in screens():
        if height_of(parts, console) <= room_on(console):
            break
    print_parts(parts, console)


def print_fleet(fleet: Fleet, console: Console) -> None:
    page = fleet_page(fleet)
    console.print(Text(printable(page.title), "bold"), Text(page.subtitle), sep="\n")
    print_parts([Text(), *lines_of([[*page.conclusion, *page.problems]], console.width)], console)
    for table in (table for section in page.sections for table in section.tables):
        shown = new_table(table.headers[: table.text_columns], table.headers[table.text_columns :])
        for row in table.rows:
            shown.add_row(*map(styled, row))
        console.print(Text(f"\n{printable(table.title)}", "italic"))
        console.print(shown)
        if table.note:
            console.print(Text(table.note, "dim"))


def _as_text(show: Callable[[Console], None]) -> str:
    text = io.StringIO()
    show(Console(file=text, width=_FILE_COLUMNS, color_system=None, markup=False, emoji=False))
    return text.getvalue()


def _top(document: Document, found: Sequence[Answer], console: Console) -> list[Text | Table]:
    """All that stands above the sentences."""
    heading = [_title(document), _setting(document, console)]
    if document.commands:
        blocks = lines_of([[block] for block in command_blocks(document)], console.width)
        return [*heading, Text(), *blocks, Text(), *_legend(document, None, console), Text()]
    if not document.results:
        return [*heading, Text()]
    table = _table(document, document.results, found, console)
    return [*heading, table, *_legend(document, table, console), Text()]


def _tight_top(
    document: Document, rows: Sequence[Row], found: Sequence[Answer], console: Console
) -> list[Text | Table]:
    table = _table(document, rows, found, console, is_tight=True)
    legend = (
        "" if document.raw.plan.accuracy_only else run_energy_note(document) + _interval_note(rows)
    )
    return [_title(document), table, *wrap(Statement(legend, tone="quiet"), console.width)]


def _leading(document: Document, found: Sequence[Answer], count: int) -> list[Row]:
    """The answers, then what regressed and the cheapest of each section, in the run's order."""
    rows = document.results
    leaders = {id(answer.row) for answer in found}
    regressed = {id(rows[at]) for at in document.check.regressed} if document.check else set()

    def merit(row: Row) -> tuple[bool, bool, bool, float]:
        return id(row) not in leaders, id(row) not in regressed, not is_fit(row), joules(row)

    places = {
        id(row): place
        for section in grouped(((job_of(row), row.fps), row) for row in rows).values()
        for place, row in enumerate(sorted(section, key=merit))
    }
    kept = set(sorted(places, key=places.__getitem__)[:count]) | leaders
    return [row for row in rows if id(row) in kept]


def _title(document: Document) -> Text:
    return Text.assemble((one_line(document.name), "bold"), one_line(f"  run {document.id}"))


def _setting(document: Document, console: Console) -> Text:
    """On a terminal a long path keeps only its end, so that this stays one line."""
    board = one_line(document.machine.board)
    if document.commands:
        return Text(board)
    counts = {row.threads for row in document.results}
    threads = f"{counted(counts.pop(), 'thread')}, " if len(counts) == 1 else ""
    plan = document.raw.plan
    before, frames = f"{board}, {threads}frames: ", one_line(document.frames)
    after = " at {}x{}".format(*plan.frame_size)
    if plan.accuracy_only:
        before, frames, after = f"{board}, {threads}photos: ", one_line(plan.data or ""), ""
    room = max(_SHORTEST_PATH, console.width - cell_len(before + after))
    if console.is_terminal and len(frames) > room:
        tail = frames[1 - room :]
        frames = "…" + tail[max(0, tail.find("/")) :]
    return Text(before + frames + after)


def _legend(document: Document, table: Table | None, console: Console) -> list[Text]:
    if document.raw.plan.accuracy_only:
        return []
    rows = document.results
    legend = run_energy_note(document) + idle_note(document.power) + _interval_note(rows)
    if document.raw.plan.is_gate:
        legend += " Only the paired rounds below are judged."
    few = sorted({row.images for row in rows if row.latency_ms and row.latency_ms.p99 is None})
    if few and table and any(column.header == TAIL_LATENCY.heading for column in table.columns):
        frames = (f"{few[0]} to " if len(few) > 1 else "") + counted(few[-1], "frame")
        legend += f" * The slowest of {frames}: a p99 needs {P99_FRAMES}."
    return wrap(Statement(legend, tone="quiet"), console.width)


def _interval_note(rows: Sequence[Row]) -> str:
    rounds = sorted({row.rounds for row in rows if row.rounds})
    if not rounds or rounds[-1] == 1:
        return ""
    count = f"{rounds[0]}–{rounds[-1]}" if len(rounds) > 1 else rounds[0]
    return f" ± is a 95% interval across {count} rounds."


def _table(
    document: Document,
    rows: Sequence[Row],
    found: Sequence[Answer],
    console: Console,
    is_tight: bool = False,
) -> Table:
    """Where it is too wide, p99 goes, then runtimes take their short names, then names wrap."""
    is_wide = console.width >= _WIDE_COLUMNS
    has_threads = len({row.threads for row in document.results}) > 1
    leaders = {id(answer.row) for answer in found if answer.factors}
    has_tasks = len({row.task for row in rows if row.preprocessing}) > 1
    has_paces = any(row.fps is not None for row in rows)
    sections = grouped(
        ((task_words(row).models if has_tasks else "", row.fps), row) for row in rows
    )
    unbounded = console.options.update_width(10 * console.width)
    for has_room, is_spelt_out in ((True, True), (False, True), (False, False)):
        fits = {"always": True, "if room": has_room or is_wide, "if wide": is_wide, "never": False}
        columns = [
            each
            for each in results_for(document.results)
            if fits[each.in_terminal]
            and any(map(each.cell, rows))
            # Its stars would need a footnote.
            and not (is_tight and each is TAIL_LATENCY)
        ]
        headings = [*(["Thr"] if has_threads else []), *(column.heading for column in columns), ""]
        names = ["Command"] if document.commands else ["Model", "Variant"]
        table = new_table(names, headings, gap=1 + is_wide, is_ruled=not is_tight)
        for (models, fps), group in sections.items():
            if title := f"{models} {f'at {pace(fps)}' if has_paces else ''}".strip():
                table.add_row(Text(title, "italic"))
            for row in group:
                table.add_row(
                    Text(printable(row.model)),
                    *([] if document.commands else [_variant(row, is_spelt_out)]),
                    *([str(row.threads)] if has_threads else []),
                    *(_figure(column, row) for column in columns),
                    styled(status(row.status)),
                    style="bold" if id(row) in leaders else None,
                )
        if console.measure(table, options=unbounded).maximum <= console.width:
            break
    return table


def _variant(row: Row, is_spelt_out: bool) -> str:
    runtime = RUNTIMES[row.runtime]
    return f"{variant_kind(row)} {runtime.title if is_spelt_out else runtime.short_title}"


def _figure(column: Column, row: Row) -> Text:
    found = value_at(row, column.path)
    if not isinstance(found, Interval):
        return Text(column.bare(row))
    spread = margin(found)
    return styled(Cell(f" {column.bare(row)}", spread and f"{spread:<5}"))
