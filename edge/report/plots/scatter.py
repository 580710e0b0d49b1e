"""One figure against another: accuracy, energy and multiply-adds."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Bbox

from edge.analyse.naming import pace
from edge.analyse.ranking import pareto_front
from edge.records.results import Interval
from edge.report.columns import TOP1, quality_column
from edge.report.page.entries import Entry
from edge.report.parts import Plot
from edge.report.plots import canvas
from edge.runtimes import RUNTIMES

_MARKERS = dict(zip(RUNTIMES, cycle("os^Dv")))
_MOST_NUMBERED = 12
_MOST_NAMED = 16
_LEAST_MAC_RATIO = 1.05

_INCH_TO_PT = Affine2D().scale(72)
_SIZE_PT = 8
_MARKER_PT = 4
_SIDES = ((-1, 1), (0, 1), (1, -1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0))
_GAPS_PT = (7, 16, 26)


class _Point(NamedTuple):
    entry: Entry
    x: Interval
    y: Interval

    @property
    def xy(self) -> tuple[float, float]:
        return self.x.value, self.y.value


def pareto(entries: Sequence[Entry]) -> list[Plot]:
    """For entries that share a task and a pace."""
    first = entries[0].row
    energy, quality = entries[0].energy, quality_column(first)
    points = [
        _Point(entry, x, y)
        for entry in entries
        if (x := energy.shown(entry.row)) and (y := quality.shown(entry.row))
    ]
    # A broken model far below a crowd would squeeze the crowd into a strip.
    if is_crowded := len(points) > _MOST_NUMBERED:
        points = [point for point in points if point.entry.is_fit]
    if not points:
        return []
    on_front = {id(row) for row in pareto_front([entry.row for entry in entries], first.fps)}
    front = [point for point in points if id(point.entry.row) in on_front]
    named = front if is_crowded else points
    axes, key = canvas.new_figure(4.2, 1, 2, width_ratios=(3, 2))
    _draw(axes, points, energy.label(first.basis), quality.title)
    corners = [point.x.value for point in front], [point.y.value for point in front]
    (line,) = axes.step(*corners, where="post", color=canvas.PALETTE[2], zorder=1.8)
    axes.scatter(*corners, s=190, facecolors="none", edgecolors=canvas.PALETTE[2], zorder=4)
    place_labels(axes, [(str(it.entry.number), it.xy) for it in named], [it.xy for it in points])
    _name(key, named, on_front)
    subject = "Accuracy" if quality is TOP1 else quality.heading
    caption = f"{subject} against energy at {pace(first.fps)}, with 95% intervals."
    legend = _legend(points)
    if front:
        legend["Pareto front"] = line
        caption += (
            " No variant is both cheaper and more accurate than one on the Pareto front, which is "
            "ringed and named in bold."
        )
    caption += " Only variants that are fit to ship are drawn." if is_crowded else ""
    return [canvas.finish(axes, caption, legend)]


def against_macs(entries: Sequence[Entry]) -> list[Plot]:
    """For entries that share a task and a pace. One network alone has nothing to show here."""
    counted = [(it, Interval(it.row.macs / 1e6)) for it in entries if it.is_fit and it.row.macs]
    millions = [macs.value for _, macs in counted]
    if not counted or max(millions) < _LEAST_MAC_RATIO * min(millions):
        return []
    first = counted[0][0].row
    columns = quality_column(first), entries[0].energy
    panels = {
        column.label(first.basis): [
            _Point(entry, macs, y) for entry, macs in counted if (y := column.shown(entry.row))
        ]
        for column in columns
    }
    panels = {label: points for label, points in panels.items() if points}
    all_axes = canvas.new_figure(4.2, 1, len(panels))
    for axes, (label, points) in zip(all_axes, panels.items(), strict=True):
        _draw(axes, points, "Multiply-adds per image, millions", label)
    for axes, points in zip(all_axes, panels.values(), strict=True):
        highest = {it.entry.row.family: it.xy for it in sorted(points, key=lambda it: it.y.value)}
        names = [(canvas.shorten(family), xy) for family, xy in highest.items()]
        place_labels(axes, names, [point.xy for point in points])
    caption = (
        f"What multiply-adds (MACs) buy and cost at {pace(first.fps)}, with 95% intervals. "
        "A network's variants stand above one another."
    )
    legend = _legend([point for points in panels.values() for point in points])
    return [canvas.finish(all_axes[0], caption, legend)]


def _draw(axes: Axes, points: Sequence[_Point], x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    canvas.scale_for(axes.xaxis, [point.x.value for point in points])
    if y_label != quality_column(points[0].entry.row).title:
        canvas.scale_for(axes.yaxis, [point.y.value for point in points])
    axes.margins(0.08)
    whiskers = []
    for _, x, y in points:
        (left, right), (bottom, top) = canvas.ends(x), canvas.ends(y)
        # Zero has no place on a logarithmic axis.
        whiskers.append(((left or x.value / 2, y.value), (right, y.value)))
        whiskers.append(((x.value, bottom or y.value / 2), (x.value, top)))
    canvas.segments(axes, whiskers, color=canvas.GREY, linewidth=0.8, zorder=1)
    for runtime, marker in _MARKERS.items():
        if own := [point for point in points if point.entry.row.runtime == runtime]:
            xs, ys = [point.x.value for point in own], [point.y.value for point in own]
            colours = [canvas.colour(point.entry) for point in own]
            axes.scatter(xs, ys, 52, colours, marker=marker, edgecolors="white", lw=0.6, zorder=3)


def _name(key: Axes, points: Sequence[_Point], on_front: set[int]) -> None:
    key.set_axis_off()
    for line, (entry, _, _) in enumerate(points[:_MOST_NAMED]):
        weight = "bold" if id(entry.row) in on_front else "normal"
        text = f"{entry.number}  {canvas.label(entry)}"
        key.text(0, 1 - line / _MOST_NAMED, text, va="top", size=8, weight=weight)
    if (rest := len(points) - _MOST_NAMED) > 0:
        key.text(0, 0, f"and {rest} more", va="top", size=8)


def _legend(points: Sequence[_Point]) -> dict[str, Artist]:
    runtimes = {point.entry.row.runtime for point in points}
    return canvas.colour_legend(point.entry for point in points) | {
        RUNTIMES[runtime].title: Line2D([], [], color=canvas.INK, marker=marker, ms=6, linestyle="")
        for runtime, marker in _MARKERS.items()
        if runtime in runtimes
    }


def place_labels(
    axes: Axes,
    labels: Sequence[tuple[str, tuple[float, float]]],
    points: Sequence[tuple[float, float]],
) -> None:
    """Each label takes the nearest free spot. One with no room is left out."""
    figure = axes.figure
    figure.draw_without_rendering()  # type: ignore[union-attr]
    to_pt = axes.transData + figure.dpi_scale_trans.inverted() + _INCH_TO_PT
    frame = (axes.transAxes + figure.dpi_scale_trans.inverted() + _INCH_TO_PT).transform_bbox(
        Bbox.unit()
    )
    taken = [_box(x, y, _MARKER_PT, _MARKER_PT) for x, y in to_pt.transform(points)]
    for text, point in labels:
        x, y = to_pt.transform(point)
        half_width, half_height = _SIZE_PT * canvas.width_em(text) / 2 + 3, _SIZE_PT / 2 + 1
        for gap, (right, up) in product(_GAPS_PT, _SIDES):
            offset = right * (gap + half_width), up * (gap + half_height)
            box = _box(x + offset[0], y + offset[1], half_width, half_height)
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            if is_inside and not box.count_overlaps(taken):
                taken.append(box)
                _write(axes, text, point, offset, has_leader=gap > _GAPS_PT[0])
                break


def _box(x: float, y: float, half_width: float, half_height: float) -> Bbox:
    return Bbox.from_extents(x - half_width, y - half_height, x + half_width, y + half_height)


def _write(
    axes: Axes, text: str, point: tuple[float, float], offset: tuple[float, float], has_leader: bool
) -> None:
    leader = {"arrowstyle": "-", "color": canvas.QUIET, "linewidth": 0.5, "shrinkA": 0}
    axes.annotate(
        text,
        point,
        offset,
        textcoords="offset points",
        ha="center",
        va="center",
        size=_SIZE_PT,
        zorder=5,
        in_layout=False,
        bbox={"boxstyle": "square,pad=0", "facecolor": "#ffffffc0", "linewidth": 0},
        arrowprops=leader if has_leader else None,
    )
