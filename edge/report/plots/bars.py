"""Plots with a line for each variant: cost, INT8 beside FP32, latency, memory and a fleet."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from edge.analyse.naming import pace, variant_name
from edge.analyse.ranking import Factor
from edge.analyse.statistics import weighted_quantiles
from edge.records.fleet import Fleet, FleetVariant, Spread
from edge.records.results import Row
from edge.report.columns import COSTS, MEMORY, THROUGHPUT, Column, quality_column
from edge.report.page.entries import Entry
from edge.report.page.fleet import groups_of
from edge.report.page.results import stages_of
from edge.report.parts import Plot
from edge.report.plots import canvas
from edge.runtimes import RUNTIMES
from edge.wording import counted

_LINE_IN = 0.2
_BOX_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
# None of these is the colour of a kind of variant, as the two share a legend.
_STAGE_COLOURS = {
    "capture": "#8c8f2f",
    "preprocess": "#8fd6c0",
    "inference": "#39465a",
    "decode": "#f0d24c",
    "nms": canvas.RED,
}
_FILE_SIZE = Column("File MB", "size_mb", title="Model file, MB")


def cost(entries: Sequence[Entry]) -> list[Plot]:
    """For entries that share a pace."""
    if not (shown := [entry for entry in entries if entry.row.throughput_ips]):
        return []
    rows = [entry.row for entry in shown]
    columns = shown[0].energy, THROUGHPUT
    panels = _panels(shown, *(column.label(rows[0].basis) for column in columns))
    for axes, column in zip(panels, columns, strict=True):
        _column_bars(axes, column, rows, [canvas.colour(entry) for entry in shown])
    caption = (
        f"Energy per image and throughput at {pace(rows[0].fps)}. Whiskers are 95% intervals."
        + shown[0].words.caveat
    )
    return [canvas.finish(panels[0], caption, canvas.colour_legend(shown))]


def int8_beside_fp32(entries: Sequence[Entry], pairs: Sequence[Factor]) -> list[Plot]:
    """Of the pairs, those that are among these entries."""
    own = {id(entry.row) for entry in entries}
    if not (pairs := [pair for pair in pairs if id(pair.row) in own]):
        return []
    rows = [row for pair in pairs for row in (pair.row, pair.other)]
    columns = [entries[0].energy, THROUGHPUT, quality_column(rows[0])]
    columns = [column for column in columns if any(map(column.shown, rows))]
    has_threads = len({row.threads for row in rows}) > 1
    names = [
        f"{canvas.shorten(pair.row.family)} on {RUNTIMES[pair.row.runtime].title}"
        + (f", {counted(pair.row.threads, 'thread')}" if has_threads else "")
        for pair in pairs
    ]
    titles = [column.label(rows[0].basis) for column in columns]
    panels = _named_panels(names, titles, line_in=1.8 * _LINE_IN)
    places = [line + offset for line in range(len(pairs)) for offset in (-0.2, 0.2)]
    colours = [canvas.kind_colour(row) for row in rows]
    for axes, column in zip(panels, columns, strict=True):
        _column_bars(axes, column, rows, colours, places, thickness=0.36)
    caption = "Each network in FP32 and INT8, at peak. Whiskers are 95% intervals."
    return [
        canvas.finish(panels[0], caption, canvas.swatches({"FP32": colours[0], "INT8": colours[1]}))
    ]


def latency(entries: Sequence[Entry]) -> list[Plot]:
    if not (shown := [entry for entry in entries if entry.row.stages_ms]):
        return []
    title = f"Frame to {shown[0].words.answer}, ms"
    spread, shares = _panels(shown, title, "Share of each stage, %", ratios=(3, 2))
    stages = stages_of(shown)
    colours = {heading: _STAGE_COLOURS[field] for field, heading in stages.items()}
    _boxes(spread, shown)
    stages_ms = [[getattr(entry.row.stages_ms, field) for field in stages] for entry in shown]
    _stack(shares, stages_ms, list(colours.values()))
    caption = (
        "Latency of single frames: the box spans the middle half, the whisker the 1st to the 99th "
        "percentile, and the mark is the median. Stages are medians."
    )
    return [canvas.finish(spread, caption, canvas.colour_legend(shown) | canvas.swatches(colours))]


def memory(entries: Sequence[Entry]) -> list[Plot]:
    if not (shown := [entry for entry in entries if entry.row.peak_rss_mb]):
        return []
    panels = _panels(shown, MEMORY.title, _FILE_SIZE.title)
    for axes, column in zip(panels, (MEMORY, _FILE_SIZE), strict=True):
        _column_bars(axes, column, [it.row for it in shown], [canvas.colour(it) for it in shown])
    caption = "The most memory that each variant's process held in any round, runtime included."
    return [canvas.finish(panels[0], caption, canvas.colour_legend(shown))]


def _panels(entries: Sequence[Entry], *titles: str, ratios: Sequence[int] = (1, 1)) -> list[Axes]:
    names = [f"{canvas.label(entry)}  #{entry.number}" for entry in entries]
    return _named_panels(names, titles, _LINE_IN, width_ratios=ratios)


def _named_panels(
    names: Sequence[str], titles: Sequence[str], line_in: float, **options: object
) -> list[Axes]:
    roomy_in = 0.1 * min(len(names), 8)
    panels = canvas.new_figure(0.85 + roomy_in + line_in * len(names), 1, len(titles), **options)
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, yticks=[], ylim=(len(names) - 0.4, -0.6))
        axes.xaxis.set_major_locator(MaxNLocator(10 // len(titles), steps=[1, 2, 5, 10]))
    for line, name in enumerate(names):
        # Text, since each tick is a dozen objects and sixty of them are slow.
        place = panels[0].get_yaxis_transform()
        panels[0].text(-0.02, line, name, transform=place, ha="right", va="center")
    return panels


def _column_bars(
    axes: Axes,
    column: Column,
    rows: Sequence[Row],
    colours: Sequence[str],
    places: Sequence[float] = (),
    thickness: float = 0.66,
) -> None:
    bars = [
        (place, interval.value, *canvas.ends(interval), column.bare(row), colour)
        for place, row, colour in zip(places or range(len(rows)), rows, colours, strict=True)
        if (interval := column.shown(row))
    ]
    if not bars:
        return
    spans = [(place, 0.0, value) for place, value, *_ in bars]
    _rectangles(axes, spans, [bar[-1] for bar in bars], thickness)
    reach = max(high for _, _, _, high, *_ in bars) or 1.0
    whiskers = [((low, place), (high, place)) for place, _, low, high, *_ in bars]
    canvas.segments(axes, whiskers, color=canvas.INK, linewidth=1)
    for place, _, _, high, text, _ in bars:
        x = high + 0.015 * reach
        axes.text(x, place, text, va="center", size=8, color=canvas.QUIET, in_layout=False)
    axes.set_xlim(0, 1.25 * reach)


def _boxes(axes: Axes, entries: Sequence[Entry]) -> None:
    boxes = [
        weighted_quantiles(
            [(taken.work.latency_quantiles_ms, taken.work.images) for taken in entry.rounds.usable],
            _BOX_QUANTILES,
        )
        for entry in entries
    ]
    guides = [((0.0, line), (1.0, line)) for line in range(len(boxes))]
    across = axes.get_yaxis_transform()
    canvas.segments(axes, guides, color="#e9ecf0", linewidth=0.6, zorder=0, transform=across)
    whiskers = [((box[0], line), (box[4], line)) for line, box in enumerate(boxes)]
    canvas.segments(axes, whiskers, color=canvas.QUIET, linewidth=1, zorder=1)
    spans = [(line, box[1], box[3]) for line, box in enumerate(boxes)]
    _rectangles(axes, spans, [canvas.colour(entry) for entry in entries], 0.6)
    medians = [((box[2], line - 0.3), (box[2], line + 0.3)) for line, box in enumerate(boxes)]
    canvas.segments(axes, medians, color=canvas.INK, linewidth=0.9)
    canvas.scale_for(axes.xaxis, [value for box in boxes for value in box])
    if axes.get_xscale() == "linear":
        axes.set_xlim(left=0)


def _stack(axes: Axes, parts: Sequence[Sequence[float]], colours: Sequence[str]) -> None:
    spans = []
    for line, values in enumerate(parts):
        shares = [100 * value / (sum(values) or 1) for value in values]
        spans += [(line, sum(shares[:at]), sum(shares[: at + 1])) for at in range(len(shares))]
    _rectangles(axes, spans, colours, 0.66)
    axes.set_xlim(0, 100)


def _rectangles(
    axes: Axes, spans: Sequence[tuple[float, float, float]], colours: Sequence[str], height: float
) -> None:
    """Each span is a line's place, then its left and right ends. Colours repeat."""
    half = height / 2
    corners = [
        [(left, y - half), (right, y - half), (right, y + half), (left, y + half)]
        for y, left, right in spans
    ]
    axes.add_collection(PolyCollection(corners, facecolors=colours, zorder=1.5))


def fleet_spread(fleet: Fleet) -> list[Plot]:
    return [
        _fleet_spread(title, variants)
        for title, variants in groups_of(fleet).items()
        if any(len(variant.throughput_ips.by_board) > 1 for variant in variants)
    ]


def _fleet_spread(title: str, variants: Sequence[FleetVariant]) -> Plot:
    names = [canvas.short_variant(variant_name(it, variants), it.model) for it in variants]
    titles = [column.label(variants[0].basis) for column in COSTS]
    joules, speed = _named_panels(names, titles, line_in=0.3)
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
