"""Statements and tables on a terminal, and fitting them to its height."""

import math
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.report.parts import STYLES, Cell, Need, Statement, split_at_code
from edge.wording import printable

Paragraphs = Sequence[Sequence[Statement]]
CUT = "This is cut to the screen: a pipe or --json gets it all."
_SCREEN_LINES = 24
_HANGING_INDENT = 4
_NARROWEST = 20


def print_paragraphs(paragraphs: Iterable[Sequence[Statement]], console: Console) -> None:
    """A terminal gets as much as its screen holds, and a pipe gets everything."""
    whole = list(paragraphs)
    lines = lines_of(whole, console.width)
    if console.is_terminal and _height(lines, console.width) > room_on(console):
        lines = fitted(whole, console.width, room_on(console) - 1, Need.ESSENTIAL)
        lines.append(Text(f"# {CUT}", "dim"))
    print_parts(lines, console)


def print_parts(parts: Iterable[Text | Table], console: Console) -> None:
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))


def room_on(console: Console) -> int:
    """The lines that one screen has above the shell's prompt."""
    return (console.height if console.is_terminal else _SCREEN_LINES) - 1


def height_of(parts: Iterable[Text | Table], console: Console) -> int:
    return sum(
        _height([part], console.width)
        if isinstance(part, Text)
        else len(console.render_lines(part))
        for part in parts
    )


def fitted(paragraphs: Paragraphs, width: int, room: int, keep: Need) -> list[Text]:
    """Leaves out the least needed statements, from the last, but none as needed as `keep`."""
    statements = (it for paragraph in paragraphs for it, _ in _walk(paragraph, (), 0))
    spare = sorted((it for it in statements if it.need > keep), key=lambda it: it.need)
    left_out: set[int] = set()
    while _height(lines := lines_of(paragraphs, width, left_out), width) > room and spare:
        left_out.add(id(spare.pop()))
    return lines


def lines_of(paragraphs: Paragraphs, width: int, left_out: Collection[int] = ()) -> list[Text]:
    """With a blank line between paragraphs. `left_out` holds the ids of statements."""
    lines: list[Text] = []
    for paragraph in paragraphs:
        own = [
            line
            for statement, indent in _walk(paragraph, left_out, 0)
            for line in wrap(statement, width, indent, _HANGING_INDENT)
        ]
        lines += [Text(), *own] if lines and own else own
    return lines


def wrap(statement: Statement, width: int, indent: int = 0, hanging: int = 0) -> list[Text]:
    """Without its details. `hanging` is the indent of each line after the first."""
    text, tone = printable(statement.text), STYLES[statement.tone]
    lines = text.split("\n")
    if not statement.is_code:
        # A command stays on one line, so that it can be copied. `printable` left no NUL in it.
        parts = split_at_code(text)
        parts[1::2] = (f"`{code}`".replace(" ", "\0") for code in parts[1::2])
        lines = textwrap.wrap(
            "".join(parts),
            max(width, _NARROWEST),
            initial_indent=" " * indent,
            subsequent_indent=" " * hanging,
            break_long_words=False,  # so that a path can be copied
            break_on_hyphens=False,
        )
    style = f"bold {tone}" if statement.is_bold else tone
    return [Text(line.replace("\0", " "), style) for line in lines]


def _walk(
    statements: Iterable[Statement | str], left_out: Collection[int], indent: int
) -> Iterator[tuple[Statement, int]]:
    for each in statements:
        if isinstance(each, str):
            yield Statement(each), indent
        elif id(each) not in left_out:
            yield each, indent
            yield from _walk(each.details, left_out, indent + 2)


def _height(lines: Iterable[Text], width: int) -> int:
    """The terminal itself folds a line that is too long."""
    return sum(max(1, math.ceil(line.cell_len / width)) for line in lines)


def new_table(
    names: Sequence[str], figures: Sequence[str], gap: int = 2, is_ruled: bool = True
) -> Table:
    """Names align left and figures right. Only the first column wraps."""
    # The rule's box already puts one space between columns.
    style, padding = (box.SIMPLE_HEAD, gap - 1) if is_ruled else (None, gap)
    table = Table(box=style, show_edge=False, pad_edge=False, padding=(0, padding, 0, 0))
    for place, heading in enumerate(names):
        table.add_column(heading, no_wrap=place > 0, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def styled(cell: Cell) -> Text:
    aside = f" {cell.aside}" if cell.aside else ""
    return Text.assemble((printable(cell.text), STYLES[cell.tone]), (aside, "dim"))
