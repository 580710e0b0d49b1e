"""Lines, bars, charts, tables and frames. All that is on the screen is a list of one-line Texts."""

import functools
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ParamSpec

from rich.cells import cell_len
from rich.text import Text

from edge.report.parts import STYLES, Cell
from edge.wording import one_line

P = ParamSpec("P")

ACCENT = "cyan"
GOOD, WARNING, BAD, QUIET = STYLES["good"], STYLES["warn"], STYLES["bad"], STYLES["quiet"]

FRAME_WIDTH = 4  # a border and a space on each side

_EIGHTHS = " ▁▂▃▄▅▆▇█"

ESSENTIAL = 9

_GAP = "  "
_NARROWEST_NAME = 18


@dataclass(frozen=True)
class Pane:
    title: str
    lines: Sequence[Text]
    detail: Text | None = None  # follows the title


def reusing_last(draw: Callable[P, list[Text]]) -> Callable[P, list[Text]]:
    """Tables change far less often than the screen, and a viewer shares the CPU with the run."""
    last: tuple[object, list[Text]] | None = None

    @functools.wraps(draw)
    def reusing(*args: P.args, **kwargs: P.kwargs) -> list[Text]:
        nonlocal last
        if last is None or last[0] != (args, kwargs):
            last = (args, kwargs), draw(*args, **kwargs)
        return list(last[1])

    return reusing


def text(value: str, style: str = "") -> Text:
    """Users' text, made safe and kept to one line."""
    return Text.assemble((one_line(value), style))


def toned(cell: Cell) -> Text:
    return text(cell.text, STYLES[cell.tone])


def wrapped(value: str, width: int, style: str = "") -> list[Text]:
    return [text(line, style) for line in textwrap.wrap(value, max(1, width))]


def fit(line: Text, width: int) -> Text:
    fitted = line.copy()
    fitted.truncate(max(1, width), overflow="ellipsis", pad=True)
    return fitted


def spread(left: Text, right: Text, width: int) -> Text:
    return Text.assemble(fit(left, width - right.cell_len - 1), " ", right)


def duration(seconds: float) -> str:
    for unit_s, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def bar(fraction: float, width: int, style: str, track: str = "·") -> Text:
    filled = round(min(1.0, max(0.0, fraction)) * width)
    return Text.assemble(("━" * filled, style), (track * (width - filled), QUIET))


def sparkline(values: Sequence[float | None], least_span: float) -> str:
    """`least_span`, a share of the lowest value, keeps noise from looking like a change."""
    known = [value for value in values if value is not None]
    low = min(known, default=0.0)
    span = max(max(known, default=0.0) - low, least_span * abs(low)) or 1.0
    return "".join(
        " " if value is None else _EIGHTHS[1 + round(6 * (value - low) / span)] for value in values
    )


def round_up(value: float) -> float:
    """The least round number that an axis can end on and still hold `value`."""
    decade = 10.0 ** math.floor(math.log10(value)) if value > 0 else 1.0
    return next(s * decade for s in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if s * decade >= value * 0.999)


def area_chart(values: Sequence[float | None], top: float, height: int) -> list[str]:
    """A column for each value, from zero to `top`. A missing value leaves a gap."""
    levels = [0 if value is None else max(1, round(8 * height * value / top)) for value in values]
    runs = [(level, len(list(run))) for level, run in groupby(levels)]
    return [
        "".join(_EIGHTHS[min(8, max(0, level - 8 * row))] * count for level, count in runs)
        for row in reversed(range(height))
    ]


def framed(bands: Sequence[Sequence[tuple[Pane, int]]]) -> list[Text]:
    """One frame around bands of (pane, width). Neighbouring panes share their borders."""
    lines: list[Text] = []
    joints_above: set[int] = set()
    for number, band in enumerate(bands):
        lines.append(_rule(band, joints_above, "├┤" if number else "╭╮"))
        lines += [_row(band, row) for row in range(max(len(pane.lines) for pane, _ in band))]
        joints_above = _joints(band)
    return [*lines, _rule([(Pane("", []), _band_width(bands[-1]))], joints_above, "╰╯")]


def _band_width(band: Sequence[tuple[Pane, int]]) -> int:
    return sum(width + 3 for _, width in band) - 3


def _joints(band: Sequence[tuple[Pane, int]]) -> set[int]:
    return {_band_width(band[:count]) + 3 for count in range(1, len(band))}


def _rule(band: Sequence[tuple[Pane, int]], joints_above: set[int], corners: str) -> Text:
    rule = Text()
    for number, (pane, width) in enumerate(band):
        rule.append("┬─" if number else corners[0] + "─", QUIET)
        end = rule.cell_len + width + 1
        if pane.title:
            title = Text.assemble(" ", (pane.title, f"bold {ACCENT}"))
            if pane.detail:
                title += Text.assemble((" · ", QUIET), pane.detail)
            title.truncate(max(1, width - 1), overflow="ellipsis")
            rule += title + " "
        columns = range(rule.cell_len, end)
        rule.append("".join("┴" if column in joints_above else "─" for column in columns), QUIET)
    return rule.append(corners[1], QUIET)


def _row(band: Sequence[tuple[Pane, int]], row: int) -> Text:
    line = Text()
    for pane, width in band:
        line.append("│ ", QUIET)
        line.append_text(fit(pane.lines[row] if row < len(pane.lines) else Text(), width))
        line.append(" ")
    return line.append("│", QUIET)


class _AsciiTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return chr(code) if code < 128 else "?" * cell_len(chr(code))


_TO_ASCII = _AsciiTable(
    {
        ord(character): plain
        for characters, plain in {
            "╭╮╰╯├┤┬┴": "+",
            "─−–": "-",
            "│": "|",
            "━": "=",
            "▁▂": "_",
            "·▃…": ".",
            "▄▅": ":",
            "▆▇█": "#",
            "●": "*",
            "×": "x",
            "↑": "^",
            "↓": "v",
            "°±": " ",
        }.items()
        for character in characters
    }
)


def in_ascii(line: str) -> str:
    """The same line, cell for cell, for a terminal that is not UTF-8."""
    return line.translate(_TO_ASCII)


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
    """The heading and a line for each row. Empty columns go, then the least needed."""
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
