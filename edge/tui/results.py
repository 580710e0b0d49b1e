"""The results table, with each quantised model beside its FP32 sibling."""

import math
from collections.abc import Callable, Sequence
from pathlib import PurePath

from rich.text import Text

from edge.analyse.naming import pace, subjects_of, variant_kind
from edge.records.raw import COMMAND
from edge.records.results import Row
from edge.report.columns import (
    ENERGY,
    MAP,
    MEMORY,
    THROUGHPUT,
    TOP1,
    Column,
    quality_column,
    results_for,
    status,
)
from edge.report.text import margin
from edge.runtimes import RUNTIMES
from edge.tui.drawing import (
    ACCENT,
    ESSENTIAL,
    GOOD,
    QUIET,
    WARNING,
    GridColumn,
    bar,
    grid,
    reusing_last,
    text,
    toned,
    wrapped,
)
from edge.wording import gap

_LONGEST_BAR = 40
_SHORTEST_BAR = 8
# Never shed while they set the order.
_SORTED_BY: dict[str, list[Column]] = {"memory": [MEMORY], "accuracy": [TOP1, MAP]}


def _siblings(row: Row) -> tuple[object, ...]:
    """Equal for rows that differ in precision alone."""
    return row.task, row.family, row.runtime, row.fps or 0, row.threads, row.spinning


ORDERS: dict[str, Callable[[Row], tuple[object, ...]]] = {
    "model": lambda row: (*_siblings(row), not _is_fp32(row), variant_kind(row)),
    "J/img": lambda row: (row.task, row.status != "ok", ENERGY.value(row) or math.inf),
    "img/s": lambda row: (row.task, row.status != "ok", -(THROUGHPUT.value(row) or 0)),
    "memory": lambda row: (row.task, row.status != "ok", row.peak_rss_mb or math.inf),
    "accuracy": lambda row: (row.task, -(quality_column(row).value(row) or -math.inf)),
}


@reusing_last
def results_table(results: Sequence[Row], order: str, width: int) -> list[Text]:
    rows = sorted(results, key=ORDERS[order])
    columns = [*_name_columns(rows), *_energy_columns(rows), *_other_columns(rows, order)]
    lines = grid(columns, width)
    room = min(_LONGEST_BAR, width - lines[0].cell_len - 2)
    if room < _SHORTEST_BAR or not any(row.energy_j_per_image for row in rows):
        return lines
    bars = [text(results_for(rows)[0].heading, QUIET), *_energy_bars(rows, room)]
    return [Text.assemble(line, "  ", drawn) for line, drawn in zip(lines, bars, strict=True)]


def problem_lines(results: Sequence[Row], width: int) -> list[Text]:
    lines = []
    for problem, who in subjects_of(results, lambda row: row.problems).items():
        lines += [Text(), *wrapped(who, width, "bold"), *wrapped(problem, width, WARNING)]
    return lines


def _name_columns(rows: Sequence[Row]) -> list[GridColumn]:
    if rows[0].runtime == COMMAND:
        return [GridColumn("Command", [text(row.model) for row in rows], is_name=True)]
    columns = [
        GridColumn("Model", [text(_name(row, rows)) for row in rows], is_name=True),
        GridColumn("Variant", [text(variant_kind(row), _precision_style(row)) for row in rows]),
    ]
    for heading, cells in {
        "Runtime": [RUNTIMES[row.runtime].title for row in rows],
        "Thr": [str(row.threads) for row in rows],
        "Pace": [pace(row.fps) for row in rows],
    }.items():
        priority = ESSENTIAL if len(set(cells)) > 1 else 0
        columns.append(
            GridColumn(heading, [text(cell) for cell in cells], priority, heading == "Thr")
        )
    return columns


def _name(row: Row, rows: Sequence[Row]) -> str:
    """The model's, unless that would leave two files looking alike."""
    alike = {
        other.file
        for other in rows
        if (other.model, other.runtime, other.precision) == (row.model, row.runtime, row.precision)
    }
    return row.model if len(alike) == 1 else _file_name(row, alike)


def _file_name(row: Row, alike: set[str]) -> str:
    file = PurePath(row.file)
    return file.stem if len({PurePath(other).stem for other in alike}) > 1 else file.name


def _is_fp32(row: Row) -> bool:
    return variant_kind(row) == "FP32"


def _precision_style(row: Row) -> str:
    return "" if _is_fp32(row) else "magenta"


def _energy_columns(rows: Sequence[Row]) -> list[GridColumn]:
    references = {_siblings(row): row for row in rows if _is_fp32(row)}
    energy = results_for(rows)[0]
    joules = [text(energy.bare(row), "bold" if row.status == "ok" else QUIET) for row in rows]
    ratios = [_against(row, references.get(_siblings(row))) for row in rows]
    return [
        GridColumn(energy.heading, joules, numeric=True),
        GridColumn(
            "95% CI", [text(margin(row.energy_j_per_image), QUIET) for row in rows], 4, True
        ),
        GridColumn("vs FP32", ratios, 7, numeric=True),
    ]


def _against(row: Row, reference: Row | None) -> Text:
    if reference is None or _is_fp32(row) or {row.status, reference.status} != {"ok"}:
        return Text()
    joules, reference_joules = ENERGY.value(row), ENERGY.value(reference)
    if not joules or not reference_joules:
        return Text()
    ratio = joules / reference_joules
    return text(gap(ratio, is_brief=True), GOOD if ratio < 1 else WARNING)


def _other_columns(rows: Sequence[Row], order: str) -> list[GridColumn]:
    columns = []
    for column in results_for(rows)[1:]:
        if column.top_priority is not None:
            priority = ESSENTIAL if column in _SORTED_BY.get(order, []) else column.top_priority
            cells = [text(column.bare(row) if column.cell(row) else "") for row in rows]
            columns.append(GridColumn(column.heading, cells, priority, numeric=True))
    return [*columns, GridColumn("", [_warning(row) for row in rows])]


def _warning(row: Row) -> Text:
    is_waiting = row.status == "invalid" and not row.images
    return Text() if row.status == "ok" or is_waiting else toned(status(row.status))


def _energy_bars(rows: Sequence[Row], width: int) -> list[Text]:
    """Each pace has its own scale, since a stream also pays for the time between frames."""
    most: dict[float | None, float] = {}
    for row in rows:
        most[row.fps] = max(most.get(row.fps, 0.0), ENERGY.value(row) or 0.0)
    return [
        bar(
            (ENERGY.value(row) or 0.0) / (most[row.fps] or 1.0),
            width,
            (_precision_style(row) or ACCENT) if row.status == "ok" else QUIET,
            track=" ",
        )
        for row in rows
    ]
