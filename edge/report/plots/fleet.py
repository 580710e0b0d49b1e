"""Every board as a dot, against its variant's median."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from edge.records.fleet import Fleet, FleetVariant, Spread
from edge.report.columns import COSTS
from edge.report.page.fleet import groups_of
from edge.report.parts import Plot
from edge.report.plots import canvas
from edge.report.plots.bars import named_panels
from edge.report.text import variant_name


def fleet_plots(fleet: Fleet) -> list[Plot]:
    with canvas.house_style():
        return [
            _spread(title, variants)
            for title, variants in groups_of(fleet).items()
            if any(len(variant.throughput_ips.by_board) > 1 for variant in variants)
        ]


def _spread(title: str, variants: Sequence[FleetVariant]) -> Plot:
    names = [variant_name(variant, variants) for variant in variants]
    titles = [column.label(variants[0].basis) for column in COSTS]
    joules, speed = named_panels(names, titles, line_in=0.3)
    _dots(joules, [variant.energy_j_per_image for variant in variants])
    _dots(speed, [variant.throughput_ips for variant in variants])
    caption = f"{title}: each dot is a board, against the median. The furthest outlier is named."
    legend = canvas.swatches({"board": canvas.PALETTE[0], "outlier": canvas.RED})
    return canvas.finish(joules, caption, legend)


def _dots(axes: Axes, spreads: Sequence[Spread]) -> None:
    changes, lines, colours = [], [], []
    for line, spread in enumerate(spreads):
        outliers = {outlier.board for outlier in spread.outliers}
        for board, value in spread.by_board.items():
            changes.append(100 * (value / spread.median - 1) if spread.median else 0.0)
            lines.append(line)
            colours.append(canvas.RED if board in outliers else f"{canvas.PALETTE[0]}70")
        if furthest := max(spread.outliers, key=lambda it: abs(it.change), default=None):
            side = "right" if furthest.change > 0 else "left"
            name = canvas.shorten(furthest.board)
            axes.text(100 * furthest.change, line - 0.2, name, ha=side, size=8, color=canvas.RED)
    axes.scatter(changes, lines, 26, colours, linewidths=0)
    axes.axvline(0, color=canvas.QUIET, linewidth=0.8)
    reach = 1.1 * max(5.0, *map(abs, changes))
    axes.set_xlim(-reach, reach)
    axes.xaxis.set_major_formatter(FuncFormatter(canvas.signed_percent))
