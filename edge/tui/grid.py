"""A table that sheds its least needed columns to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from edge.tui.drawing import QUIET, fit

ESSENTIAL = 9

_GAP = "  "
_NARROWEST_NAME = 18


@dataclass(frozen=True)
class GridColumn:
    heading: str
    cells: Sequence[Text]
    priority: int = ESSENTIAL  # the lowest goes first when space is short
    numeric: bool = False
    is_name: bool = False  # may be cut short

    @property
    def width(self) -> int:
        return max(len(self.heading), *(cell.cell_len for cell in self.cells))


def grid(columns: Sequence[GridColumn], width: int) -> list[Text]:
    """The heading and a line for each row. Columns with nothing in them are left out."""
    filled = [column for column in columns if any(column.cells)]
    shown = _fitting([(column, column.width) for column in filled], width)
    gap = Text(_GAP)
    heading = gap.join(_cell(Text.assemble((c.heading, QUIET)), c, w) for c, w in shown)
    rows = range(len(columns[0].cells))
    return [heading, *(gap.join(_cell(c.cells[row], c, w) for c, w in shown) for row in rows)]


def _fitting(sized: list[tuple[GridColumn, int]], width: int) -> list[tuple[GridColumn, int]]:
    while True:
        excess = sum(w + len(_GAP) for _, w in sized) - len(_GAP) - width
        slack = sum(max(0, w - _NARROWEST_NAME) for column, w in sized if column.is_name)
        spare = min(sized, key=lambda pair: pair[0].priority)
        # A whole name is worth more than a minor column, and less than a main one.
        if excess <= 0 or len(sized) <= 2 or (excess <= slack and spare[0].priority >= 5):
            cut = max(0, min(excess, slack))
            return [(column, w - cut * column.is_name) for column, w in sized]
        sized = [pair for pair in sized if pair is not spare]


def _cell(cell: Text, column: GridColumn, width: int) -> Text:
    if column.numeric:
        return Text.assemble(" " * (width - cell.cell_len), cell)
    return fit(cell, width)
