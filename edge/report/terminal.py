"""Reports for the terminal. A run's is one table that fits 80 columns, then what it means."""

import io
import textwrap
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.ranking import rank
from edge.records.results import P99_FRAMES, Document, Interval, Row, Summary
from edge.report.conclusion import conclusions, notes, problems
from edge.report.text import (
    MISSING,
    SHORT_RUNTIME_NAMES,
    STATUS_STYLES,
    basis_sentence,
    energy,
    figure,
    margin,
    pace,
    printable,
    tail_latency,
)
from edge.wording import counted

_NARROW_COLUMNS = 100

Cell = Callable[[Row], str | Text]

Line = tuple[int, str, str]  # indent, text, style

_WIDTH = 120


def print_table(document: Document, console: Console) -> None:
    console.print(_heading(document))
    console.print()
    if document.results:
        console.print(_table(document, is_wide=console.width >= _NARROW_COLUMNS))
        _print_wrapped(_legend(document), "dim", console)
    for lines, style in (
        (conclusions(document), ""),
        (problems(document), "yellow"),
        (notes(document), "dim"),
    ):
        if lines:
            console.print()
        for line in lines:
            _print_wrapped(line, style, console, indent="    ")
    if check := document.check:
        lines = [check.headline, *(f"  {line}" for line in check.details)]
        console.print(Text("\n" + printable("\n".join(lines))), soft_wrap=True)


def _print_wrapped(line: str, style: str, console: Console, indent: str = "") -> None:
    wrapped = textwrap.fill(line, console.width, subsequent_indent=indent, break_on_hyphens=False)
    console.print(Text(wrapped, style))


def _heading(document: Document) -> Text:
    plan = document.raw.plan
    width, height = plan.frame_size
    threads = {row.threads for row in document.results}
    facts = [document.machine.board, f"frames: {document.frames} at {width}x{height}"]
    if len(threads) == 1:
        facts.insert(1, counted(threads.pop(), "thread"))
    return Text.assemble(
        (printable(document.name), "bold"),
        printable(f"  run {document.id}\n{', '.join(facts)}"),
    )


def _legend(document: Document) -> str:
    power = document.power
    rounds = sorted({row.rounds for row in document.results if row.rounds})
    idle = f" Idle: {energy(power.idle_w, power.basis)} W." if power.idle_w is not None else ""
    legend = f"Energy is {basis_sentence(power)}.{idle}"
    if rounds and rounds[-1] > 1:
        count = f"{rounds[0]}–{rounds[-1]}" if len(rounds) > 1 else rounds[0]
        legend += f" ± is a 95% interval across {count} rounds."
    if few := sorted({row.images for row in document.results if tail_latency(row)[1]}):
        frames = f"{few[0]} to {few[-1]}" if len(few) > 1 else few[0]
        legend += f" * The slowest of {frames} frames: a p99 needs {P99_FRAMES}."
    return printable(legend)


def _tail(row: Row) -> str:
    ms, remark = tail_latency(row)
    return f"{ms}*" if remark else ms


def _table(document: Document, is_wide: bool) -> Table:
    rows = document.results
    cells = _cells(rows, is_wide)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, int(is_wide), 0, 0))
    table.add_column("Model", overflow="fold")
    table.add_column("Variant", no_wrap=True)
    for heading in cells:
        table.add_column(heading, justify="right", no_wrap=True)
    cheapest = [ranking.cheapest for ranking in rank(document) if ranking.others]
    paces = list(dict.fromkeys(row.fps for row in rows))
    for fps in paces:
        if len(paces) > 1 or fps is not None:
            table.add_row(Text(f"at {pace(fps)}", "italic"))
        for row in (row for row in rows if row.fps == fps):
            table.add_row(
                Text(printable(row.model)),
                f"{row.precision} {SHORT_RUNTIME_NAMES[row.runtime]}",
                *(cell(row) for cell in cells.values()),
                style="bold" if any(row is best for best in cheapest) else None,
            )
    return table


def _cells(rows: Sequence[Row], is_wide: bool) -> dict[str, Cell]:
    has_threads = len({row.threads for row in rows}) > 1
    has_accuracy = any(row.accuracy for row in rows)
    has_room = is_wide or not (has_threads and has_accuracy)
    columns: list[tuple[str, bool, Cell]] = [
        ("Thr", has_threads, lambda row: str(row.threads)),
        ("J/img", True, lambda row: _interval(row.energy_j_per_image, row.basis)),
        ("over idle", is_wide, lambda row: _interval(row.net_energy_j_per_image, row.basis)),
        ("img/s", True, lambda row: _interval(row.throughput_ips)),
        ("p99 ms", has_room, lambda row: _tail(row)),
        ("MB", True, lambda row: figure(row.peak_rss_mb, digits=2)),
        (
            "Top-1",
            has_accuracy,
            lambda row: f"{row.accuracy.top1:.1%}" if row.accuracy else MISSING,
        ),
        ("", True, lambda row: Text(row.status, STATUS_STYLES[row.status])),
    ]
    return {heading: cell for heading, is_shown, cell in columns if is_shown}


def _interval(interval: Interval | None, basis: str = "") -> str | Text:
    if interval is None:
        return MISSING
    spread = margin(interval)
    return Text.assemble(" " + energy(interval.value, basis), (spread and f" {spread:<5}", "dim"))


def print_lines(lines: Iterator[Line], console: Console) -> None:
    for indent, text, style in lines:
        if text.startswith("\n"):
            console.print()
        # A path is never broken, so that it can be copied.
        for line in textwrap.wrap(
            printable(text.lstrip("\n")),
            max(console.width - indent, 20),
            break_long_words=False,
            break_on_hyphens=False,
        ):
            console.print(Text(" " * indent + line, style), soft_wrap=True)


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return as_text(lambda console: print_table(document, console))


def as_text(show: Callable[[Console], None]) -> str:
    text = io.StringIO()
    show(Console(file=text, width=_WIDTH, color_system=None, markup=False, emoji=False))
    return text.getvalue()
