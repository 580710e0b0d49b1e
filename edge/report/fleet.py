"""A fleet's report in each format."""

from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from edge.records.fleet import Fleet
from edge.report.csv import as_csv
from edge.report.json import as_json
from edge.report.markdown import as_markdown
from edge.report.page.fleet import fleet_page
from edge.report.parts import Cell, Table
from edge.report.terminal import as_text
from edge.report.text import printable

_STYLES = {"": "", "good": "green", "warn": "yellow", "bad": "red"}
_VARIANT_FIELDS = ("model", "runtime", "precision", "threads", "fps", "board_model", "basis")
_METRICS = ("energy_j_per_image", "throughput_ips")


def print_fleet(fleet: Fleet, console: Console) -> None:
    page = fleet_page(fleet)
    console.print(Text(printable(page.title), "bold"), Text(page.subtitle), sep="\n")
    for table in (table for section in page.sections for table in section.tables):
        console.print()
        console.print(Text(printable(table.title), "italic"))
        console.print(_rich_table(table))
        if table.note:
            console.print(Text(table.note, "dim"))
    console.print()
    for statement in (*page.conclusion, *page.problems):
        console.print(Text(printable(statement.text), _STYLES[statement.tone]))
        for line in statement.details:
            console.print(Padding(Text(printable(line)), (0, 0, 0, 2), expand=False))


def _rich_table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for column, header in enumerate(table.headers):
        justify = "left" if column < table.text_columns else "right"
        shown.add_column(header, justify=justify, no_wrap=column > 0, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        shown.add_row(*map(_rich_cell, row))
    return shown


def _rich_cell(cell: Cell) -> Text:
    aside = cell.aside and f" {cell.aside}"
    return Text.assemble((printable(cell.text), _STYLES[cell.tone]), (aside, "dim"))


def _csv(fleet: Fleet) -> str:
    """A line for each variant on each board."""
    figures = [name + suffix for name in _METRICS for suffix in ("", "_median", "_outlier")]
    runs = {board.name: board.run for board in fleet.boards}
    records = []
    for variant in fleet.variants:
        for board in variant.throughput_ips.by_board:
            record = {"board": board, "run": runs[board], "series": fleet.series}
            record |= {field: getattr(variant, field) for field in _VARIANT_FIELDS}
            for name in _METRICS:
                spread = getattr(variant, name)
                record[name], record[f"{name}_median"] = spread.by_board[board], spread.median
                record[f"{name}_outlier"] = str(any(it.board == board for it in spread.outliers))
            records.append(record)
    return as_csv(["board", *_VARIANT_FIELDS, *figures, "run", "series"], records)


def _html(fleet: Fleet) -> str:
    from edge.report.html import as_html
    from edge.report.plots.fleet import fleet_plots

    return as_html(fleet_page(fleet, fleet_plots(fleet)))


RENDERERS: dict[str, Callable[[Fleet], str]] = {
    "table": lambda fleet: as_text(lambda console: print_fleet(fleet, console)),
    "json": as_json,
    "csv": _csv,
    "md": lambda fleet: as_markdown(fleet_page(fleet)),
    "html": _html,
}
