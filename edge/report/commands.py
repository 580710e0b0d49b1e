"""What `edge measure` reports: a block for each command, and then which is cheapest."""

from collections.abc import Iterator, Sequence

from edge.analyse.naming import variant_name
from edge.analyse.ranking import gap_in_words, rank
from edge.analyse.series import compare, throughput
from edge.records.results import Document, Row
from edge.report.columns import COMMAND_TIME, Column, results_for, status
from edge.report.conclusion import no_answer
from edge.report.page.entries import Entry
from edge.report.page.results import cells
from edge.report.parts import Cell, Columns, Need, Statement, Table, tabulate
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
    names: Columns[Entry] = {"#": lambda it: str(it.number), "Command": lambda it: it.row.model}
    figures: Columns[Entry] = {
        **cells(entries[0].columns),
        "Executions": lambda it: f"{it.row.images:,}",
        "Status": lambda it: status(it.row.status),
    }
    note = "± is a 95% interval across rounds. CPU: 100% is one core. MB is peak resident memory."
    return tabulate("One execution", entries, names, figures, note)


def command_conclusions(document: Document) -> Iterator[Statement]:
    if not (rankings := rank(document)):
        yield no_answer(document)
    for ranking in rankings:
        best = ranking.cheapest
        rivals = [
            Statement(
                f"{variant_name(rival.row)} takes {gap_in_words(rival.times, 'energy')}, and "
                + gap_in_words(compare(best, rival.row, throughput, document.raw.plan), "time"),
                need=Need.MINOR if place else Need.ESSENTIAL,
            )
            for place, rival in enumerate(ranking.others)
        ]
        verb = "is cheapest, at" if rivals else "takes"
        energy = results_for(document.results)[0]
        headline = f"{variant_name(best)} {verb} {energy.bare(best)} {energy.heading}"
        yield Statement(headline, rivals, is_bold=True)


def _figures(row: Row, columns: Sequence[Column]) -> Iterator[str]:
    joules, net, seconds, watts, peak, cpu, memory = (
        it.cell(row) or Cell(MISSING) for it in columns
    )
    unit, time_unit = columns[0].heading, "s" if COMMAND_TIME in columns else "ms"
    yield f"Energy  {_with_unit(joules, unit)}, and {_with_unit(net, unit)} above idle"
    yield f"Time    {_with_unit(seconds, time_unit)}"
    yield f"Power   {_with_unit(watts, 'W')}, and {_with_unit(peak, 'W')} at its peak"
    yield f"CPU     {cpu.text}% of a core, and {_with_unit(memory, 'MB')} of memory at its peak"


def _with_unit(cell: Cell, unit: str) -> str:
    return f"{cell.text} {unit} {cell.aside}".rstrip()
