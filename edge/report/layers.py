"""A model's time by operator, for the terminal."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from edge.analyse.naming import variant_kind
from edge.bench.layers import Layers
from edge.report.text import figure
from edge.runtimes import RUNTIMES
from edge.wording import counted, printable, sentence

_SHOWN_SHARE = 0.005
_BAR_CELLS = 12


def print_layers(layers: Layers, out: Console) -> None:
    threads = counted(layers.threads, "thread")
    variant = f"{variant_kind(layers)} on {RUNTIMES[layers.runtime].title}, {threads}"
    out.print(printable(f"{Path(layers.file).name}: {variant}"), style="bold")
    if layers.problem:
        out.print(printable(sentence(layers.problem)), style="red")
        return
    out.print(_table(layers))
    average = "Means" if RUNTIMES[layers.runtime].profiles_means else "Medians"
    total_ms = sum(row.time_ms for row in layers.operators)
    out.print(
        f"{average} of {layers.runs} runs, {figure(total_ms)} ms in all. "
        f"The fastest unprofiled run: {figure(layers.fastest_ms)} ms.",
        style="dim",
    )
    for finding in layers.findings:
        out.print(printable(finding))


def _table(layers: Layers) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    kernel = ["kernel"] if RUNTIMES[layers.runtime].uses_xnnpack else []
    for heading in ("operator", "type", *kernel):
        table.add_column(heading, overflow="fold")
    for heading in ("count", "ms", "share"):
        table.add_column(heading, justify="right")
    table.add_column(style="cyan", no_wrap=True)
    shown = [row for row in layers.operators if row.share >= _SHOWN_SHARE]
    for row in shown:
        table.add_row(
            printable(row.operator),
            "convert" if row.is_conversion else (row.precision or "-").upper(),
            *["XNNPACK" if row.in_xnnpack else "built-in" for _ in kernel],
            *_figures(row.count, row.time_ms, row.share),
        )
    if rest := layers.operators[len(shown) :]:
        count = sum(row.count for row in rest)
        time_ms, share = sum(row.time_ms for row in rest), sum(row.share for row in rest)
        table.add_row("the rest", "", *["" for _ in kernel], *_figures(count, time_ms, share))
    return table


def _figures(count: int, time_ms: float, share: float) -> list[str]:
    return [str(count), f"{time_ms:.3f}", f"{share:.1%}", "█" * round(share * _BAR_CELLS)]
