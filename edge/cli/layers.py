"""`edge layers`: where a model's time goes, by operator."""

import sys
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import options_from, shared_options
from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode
from edge.wording import counted

if TYPE_CHECKING:
    from rich.table import Table

    from edge.models.layers import Layers

_SHOWN_SHARE = 0.005
_BAR_CELLS = 12


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="MODEL...")
@shared_options("threads", "size")
@json_option
def command(targets: tuple[str, ...], **flags: Any) -> None:
    """Show where a model's time goes, and which operators fell out of INT8 or XNNPACK.

    MODEL is a .tflite or .onnx file, a bundle, a folder of them, or `starter`.
    """
    from edge.cli.model_target import models_of, remark
    from edge.measure.layers import measure_layers

    options = options_from(flags)
    models = models_of(targets, options)
    results = measure_layers(models, options.threads, lambda who: remark(f"waiting for {who}."))
    if options.json:
        print_json(results)
    else:
        for index, layers in enumerate(results):
            if index:
                click.echo()
            _print(layers)
    sys.exit(ExitCode.FAILED if any(layers.problem for layers in results) else ExitCode.OK)


def _print(layers: "Layers") -> None:
    from pathlib import Path

    from edge.report.text import RUNTIME_NAMES, figure, printable

    out = console()
    threads = counted(layers.threads, "thread")
    variant = f"{layers.precision.upper()} on {RUNTIME_NAMES[layers.runtime]}, {threads}"
    out.print(printable(f"{Path(layers.file).name}: {variant}"), style="bold")
    if layers.problem:
        out.print(printable(f"Failed: {layers.problem}"), style="red")
        return
    out.print(_table(layers))
    total_ms = sum(row.time_ms for row in layers.operators)
    out.print(
        f"Medians of {layers.runs} runs, {figure(total_ms)} ms in all. "
        f"The fastest unprofiled run: {figure(layers.fastest_ms)} ms.",
        style="dim",
    )
    for finding in layers.findings:
        out.print(printable(finding))


def _table(layers: "Layers") -> "Table":
    from rich import box
    from rich.table import Table

    from edge.report.text import printable

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    kernel = ["kernel"] if layers.runtime == "litert" else []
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
