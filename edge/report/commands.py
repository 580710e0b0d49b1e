"""What `edge measure` reports: a block for each command, and then which is cheapest."""

from collections.abc import Iterator, Sequence
from functools import partial

from edge.analyse.naming import variant_name
from edge.analyse.ranking import gap_in_words, rank
from edge.analyse.series import compare, throughput
from edge.records.results import Document, Row
from edge.report.columns import Column, results_for, status
from edge.report.page.entries import Entry
from edge.report.parts import Cell, Columns, Statement, Table, tabulate
from edge.report.text import MISSING
from edge.wording import counted


def command_blocks(document: Document) -> Iterator[Statement]:
    columns = results_for(document.results)
    for row in document.results:
        word = status(row.status)
        count = f", {counted(row.images, 'execution')}" if row.images else ""
        heading = f"{variant_name(row)}: {word.text}{count}"
        yield Statement(
            heading, list(_figures(row, columns)) if row.images else [], word.tone, is_bold=True
        )


def command_table(entries: Sequence[Entry]) -> list[Table]:
    def cell(column: Column, entry: Entry) -> Cell | None:
        return column.cell(entry.row)

    names: Columns[Entry] = {"#": lambda it: str(it.number), "Command": lambda it: it.row.model}
    figures: Columns[Entry] = {
        **{
            column.heading: partial(cell, column)
            for column in results_for([it.row for it in entries])
        },
        "Executions": lambda it: f"{it.row.images:,}",
        "Status": lambda it: status(it.row.status),
    }
    note = "± is a 95% interval across rounds. CPU: 100% is one core. MB is peak resident memory."
    return tabulate("One execution", entries, names, figures, note)


def command_conclusions(document: Document) -> Iterator[Statement]:
    for ranking in rank(document):
        best = ranking.cheapest
        rivals = [
            f"{variant_name(rival.row)} takes {gap_in_words(rival.times, 'energy')}, and "
            + gap_in_words(compare(best, rival.row, throughput, document.raw.plan), "time")
            for rival in ranking.others
        ]
        verb = "is cheapest, at" if rivals else "takes"
        energy = results_for(document.results)[0]
        yield Statement(f"{variant_name(best)} {verb} {energy.bare(best)} {energy.heading}", rivals)


def _figures(row: Row, columns: Sequence[Column]) -> Iterator[str]:
    cells = (column.cell(row) or Cell(MISSING) for column in columns)
    joules, net, seconds, watts, peak, cpu, memory = cells
    unit = columns[0].heading
    yield f"Energy  {_with_unit(joules, unit)}, and {_with_unit(net, unit)} above idle"
    yield f"Time    {_with_unit(seconds, 's')}"
    yield f"Power   {_with_unit(watts, 'W')}, and {_with_unit(peak, 'W')} at its peak"
    yield f"CPU     {cpu.text}% of a core, and {_with_unit(memory, 'MB')} of memory at its peak"


def _with_unit(cell: Cell, unit: str) -> str:
    return f"{cell.text} {unit} {cell.aside}".rstrip()
