"""The report of a fleet: the spread across boards, and the boards to look at."""

from collections.abc import Iterator, Sequence
from functools import partial

from edge.analyse import fleet as analysis
from edge.analyse.naming import grouped, variant_name
from edge.records.fleet import Board, Fleet, FleetVariant, Outlier, Spread
from edge.report.columns import COSTS, TEMPERATURE, Column, status
from edge.report.parts import Cell, Columns, Page, Plot, Section, Statement, Table, tabulate
from edge.report.text import utc_time
from edge.wording import counted, gap, some_of

_MOST_DETAILS = 4
_RULE = (
    "Boards are compared only with others of the same model and power basis. An outlier is over "
    f"{analysis.LEAST_OUTLIER_CHANGE:.0%} and {analysis.OUTLIER_DEVIATIONS} robust standard "
    "deviations from their median, and its own interval excludes the median."
)


def groups_of(fleet: Fleet) -> dict[str, list[FleetVariant]]:
    """The variants of each set of comparable boards, under that set's title."""
    return grouped((f"{it.board_model}, {it.basis}", it) for it in fleet.variants)


def fleet_page(fleet: Fleet, plots: Sequence[Plot] = ()) -> Page:
    tables = [
        table
        for title, variants in groups_of(fleet).items()
        for table in _spread_table(title, variants)
    ]
    outliers = _outliers(fleet)
    sections = [
        Section("Spread across boards", tables, plots),
        Section("Boards", _board_table(fleet, outliers)),
    ]
    starts = sorted({utc_time(board.started) for board in fleet.boards})
    return Page(
        title=f"{fleet.series} on {counted(len(fleet.boards), 'board')}",
        subtitle=f"Each board's latest run, {' to '.join(dict.fromkeys((starts[0], starts[-1])))}",
        basis=_RULE,
        conclusion=[Statement(_headline(fleet, outliers)), *_outlier_statements(outliers)],
        problems=list(_problems(fleet)),
        sections=[section for section in sections if section],
    )


def _costs(variants: Sequence[FleetVariant]) -> list[Column]:
    return [
        column.suited_to_values(getattr(variant, column.field).median for variant in variants)
        for column in COSTS
    ]


def _outliers(fleet: Fleet) -> dict[str, list[str]]:
    """Each outlying board's findings, the largest first."""
    found: list[tuple[Outlier, str]] = []
    for variant in fleet.variants:
        name = variant_name(variant, fleet.variants)
        for column in _costs(fleet.variants):
            spread: Spread = getattr(variant, column.field)
            centre = f"the median's {column.text(spread.median, variant.basis)}"
            for it in spread.outliers:
                value = f"{column.text(it.value, variant.basis)} {column.heading}"
                found.append((it, f"{name}: {value}, {gap(1 + it.change)} than {centre}"))
    found.sort(key=lambda it: -abs(it[0].change))
    return grouped((outlier.board, text) for outlier, text in found)


def _headline(fleet: Fleet, outliers: dict[str, list[str]]) -> str:
    least = analysis.LEAST_BOARDS_FOR_OUTLIERS
    compared = {
        board
        for variant in fleet.variants
        if len(by_board := variant.throughput_ips.by_board) >= least
        for board in by_board
    }
    if not compared:
        return f"Too few boards to find outliers: that takes {least} of one model and power basis."
    rest = [board.name for board in fleet.boards if board.name not in compared]
    left_out = f" Not compared: {some_of(rest)}." if rest else ""
    if not outliers:
        return f"None of {counted(len(compared), 'board')} stands out.{left_out}"
    verb = "stands" if len(outliers) == 1 else "stand"
    names = some_of(list(outliers))
    return f"{len(outliers)} of {counted(len(compared), 'board')} {verb} out: {names}.{left_out}"


def _outlier_statements(outliers: dict[str, list[str]]) -> Iterator[Statement]:
    for board, findings in outliers.items():
        rest = len(findings) - _MOST_DETAILS
        yield Statement(
            board, findings[:_MOST_DETAILS] + ([f"and {rest} more"] if rest > 0 else [])
        )


def _problems(fleet: Fleet) -> Iterator[Statement]:
    boards = grouped((problem, it.name) for it in fleet.boards for problem in it.problems)
    return (Statement(f"{some_of(names)}: {text}", tone="warn") for text, names in boards.items())


def _spread_table(title: str, variants: Sequence[FleetVariant]) -> list[Table]:
    figures: Columns[FleetVariant] = {
        "Boards": lambda it: str(len(it.throughput_ips.by_board)),
        **{column.heading: partial(_median, column) for column in _costs(variants)},
    }
    names: Columns[FleetVariant] = {"Variant": lambda it: variant_name(it, variants)}
    note = "The median board, then the lowest and the highest against it."
    return tabulate(title, variants, names, figures, note)


def _median(column: Column, variant: FleetVariant) -> Cell:
    spread: Spread = getattr(variant, column.field)
    median = column.text(spread.median, variant.basis)
    if len(spread.by_board) < 2 or not spread.median:
        return Cell(median)
    least, most = (end / spread.median - 1 for end in (spread.least, spread.most))
    return Cell(median, f"({least:+z.0%} {most:+z.0%})")


def _board_table(fleet: Fleet, outliers: dict[str, list[str]]) -> list[Table]:
    def state(board: Board) -> Cell:
        return status(
            "outlier" if board.name in outliers else "problem" if board.problems else "ok"
        )

    names: Columns[Board] = {
        "Board": lambda it: it.name,
        "Basis": lambda it: it.basis,
        "Run": lambda it: it.run,
        "Day": lambda it: utc_time(it.started)[:10],
    }
    figures: Columns[Board] = {
        TEMPERATURE.heading: lambda it: TEMPERATURE.cell_of(it.temperature_c),
        "Status": state,
    }
    return tabulate("Latest runs", fleet.boards, names, figures)
