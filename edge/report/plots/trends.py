"""Figures over a series' runs, and over a training's epochs."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from edge.analyse.baseline import by_variant
from edge.analyse.studies import Arm
from edge.errors import ExitCode
from edge.records.results import Document, Interval, Summary
from edge.report.columns import COSTS
from edge.report.page.entries import Entry
from edge.report.parts import Plot
from edge.report.plots import canvas

_CURVES = {
    "train_loss": "Training loss",
    "validation_loss": "Validation loss",
    "train_accuracy": "Training accuracy",
    "validation_accuracy": "Validation accuracy",
}
_DASHES = ("-", "--", ":", "-.")


def history(document: Document, entries: Sequence[Entry], series: Sequence[Summary]) -> list[Plot]:
    """`series` is newest first."""
    runs = [run for run in reversed(series) if run.power.basis == document.power.basis]
    if len(runs) < 2:
        return []
    days = [dates.date2num(datetime.fromisoformat(run.started)) for run in runs]  # type: ignore[no-untyped-call]
    keys = {id(row): key for key, row in by_variant(document.results).items()}
    rows = [by_variant(run.results) for run in runs]
    panels = canvas.new_figure(4.6, 2, sharex=True)
    legend: dict[str, Artist] = {}
    for axes, column in zip(panels, COSTS, strict=True):
        for place, entry in enumerate(entries):
            found = {
                day: interval
                for day, own in zip(days, rows, strict=True)
                if (row := own.get(keys[id(entry.row)]))
                and row.status == "ok"
                and (interval := getattr(row, column.field))
            }
            if found:
                legend |= _relative_line(axes, found, entry, place)
        axes.set_ylabel(column.label(document.power.basis))
        axes.yaxis.set_major_formatter(FuncFormatter(canvas.signed_percent))
        for day, run in zip(days, runs, strict=True):
            if run.check and run.check.exit_code == ExitCode.REGRESSION:
                legend["regression"] = axes.axvline(day, color=canvas.RED, linestyle=":")
    locator = dates.AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    caption = (
        f"The series' last {len(runs)} runs on this board and basis, up to this one, as each "
        "variant's change since the first. Bands are 95% intervals, and times are UTC."
    )
    return [canvas.finish(panels[0], caption, legend)] if legend else []


def training(arms: Sequence[Arm]) -> list[Plot]:
    # Every runtime and precision of an arm comes from the same trainings.
    fullest = {arm.name: arm for arm in sorted(arms, key=lambda arm: len(arm.trainings))}
    ordered = [fullest[name] for name in dict.fromkeys(arm.name for arm in arms)]
    if not (shown := [arm for arm in ordered if any(each.curves for each in arm.trainings)]):
        return []
    panels = canvas.new_figure(5.4, 2, 2, sharex=True, sharey="row")
    legend: dict[str, Artist] = {}
    for axes, (field, title) in zip(panels, _CURVES.items(), strict=True):
        for place, arm in enumerate(shown):
            curve = arm.curve(field)
            seeds = f"{len(arm.trainings)} seeds, " if len(arm.trainings) > 1 else ""
            label = f"{canvas.shorten(arm.name)} ({seeds}{arm.training_s.value:,.0f} s)"
            legend[label] = _banded(axes, list(curve), list(curve.values()), place)
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in panels[2:]:
        axes.set_xlabel("Epoch")
    panels[0].set_ylim(bottom=0)
    bottom, top = panels[2].get_ylim()
    panels[2].set_ylim(max(bottom, 0), min(top, 1.005))
    panels[2].yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    caption = "Training curves, with the time that each training took."
    if any(len(arm.trainings) > 1 for arm in shown):
        caption += " Lines are means across seeds, and bands their 95% intervals."
    return [canvas.finish(panels[0], caption, legend)]


def _relative_line(
    axes: Axes, found: dict[float, Interval], entry: Entry, place: int
) -> dict[str, Artist]:
    first = next(iter(found.values())).value
    changes = [
        Interval(*(100 * (value / first - 1) for value in (each.value, *canvas.ends(each))))
        for each in found.values()
    ]
    if place < len(canvas.PALETTE) - 1:
        return {
            f"#{entry.number} {canvas.label(entry)}": _banded(axes, list(found), changes, place)
        }
    values = [change.value for change in changes]
    (line,) = axes.plot(list(found), values, color=canvas.GREY, linewidth=0.6, zorder=1)
    return {"other variants": line}


def _banded(axes: Axes, xs: Sequence[float], intervals: Sequence[Interval], place: int) -> Line2D:
    dash, hue = divmod(place, len(canvas.PALETTE))
    colour = canvas.PALETTE[hue]
    values, lows, highs = np.array(
        [(each.value, each.low, each.high) for each in intervals], dtype=float
    ).T
    axes.fill_between(xs, lows, highs, color=colour, alpha=0.13, linewidth=0)
    marker = "o" if len(xs) <= 30 else ""
    style = {"color": colour, "linestyle": _DASHES[dash % len(_DASHES)], "markersize": 3}
    return axes.plot(xs, values, marker=marker, **style)[0]  # type: ignore[arg-type]
