"""A run as it went: power and temperature through its windows, and a soak's throughput."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from edge.analyse.series import load_of, wattmeter_of
from edge.records.raw import Plan, RawRun, Window
from edge.report.columns import POWER, THROUGHPUT
from edge.report.page.entries import Entry
from edge.report.parts import Plot
from edge.report.plots import canvas
from edge.report.text import is_estimate

Points = NDArray[np.float64]  # a row of (time_s, value) for each

_MOST_POINTS = 3000
_MOST_NUMBERED_WINDOWS = 50
_SOAK_POINTS = 150
_SHADES = {"idle": "#e4e8ed", "clean window": "#cfe0f3", "spoiled window": "#f3c4bc"}
_BREAK = np.full((1, 2), np.nan)


def trace(raw: RawRun, entries: Sequence[Entry]) -> list[Plot]:
    shown = (window for window in raw.windows if raw.plan.is_gate or not window.old)
    if not (windows := [window for window in shown if window.end_s > window.start_s]):
        return []
    plan = raw.plan
    each = max(2, _MOST_POINTS // len(windows))
    lines = {
        POWER.label(plan.meter.basis): [_power(it, plan) for it in windows],
        "°C": [_health(it, "temperature_c") for it in windows],
    }
    lines = {label: parts for label, parts in lines.items() if any(map(len, parts))}
    if not lines:
        return []
    zero_s = windows[0].start_s
    unit, unit_s = _time_unit(windows[-1].end_s - zero_s)
    panels = canvas.new_figure(1.6 + 1.3 * len(lines), len(lines), sharex=True)
    spans = _spans(windows, entries, zero_s, unit_s)
    for axes, (label, parts) in zip(panels, lines.items(), strict=True):
        points = np.vstack([piece for part in parts for piece in (_thinned(part, each), _BREAK)])
        colour = canvas.RED if label == "°C" else canvas.INK
        axes.plot((points[:, 0] - zero_s) / unit_s, points[:, 1], color=colour, linewidth=0.9)
        axes.set(ylabel=label, xmargin=0.005, ymargin=0.15)
        axes.grid(False, axis="x")
        if label != "°C":
            axes.set_ylim(bottom=0)
        for kind, own in spans.items():
            place = axes.get_xaxis_transform()
            axes.broken_barh(own, (0, 1), transform=place, color=_SHADES[kind], lw=0, zorder=0)
    panels[-1].set_xlabel(f"{unit} into the run")
    caption = (
        "No sensor was read: each level is that window's estimate. "
        if is_estimate(plan.meter.basis)
        else "Board power as it was sampled, from the loading of each model on. "
    ) + "Shading marks the windows."
    if len(windows) <= _MOST_NUMBERED_WINDOWS:
        _number_windows(panels[0], entries, zero_s, unit_s)
        caption += " Numbers are those of the results table."
    legend = canvas.swatches({kind: _SHADES[kind] for kind in _SHADES if kind in spans})
    return [canvas.finish(panels[0], caption, legend)]


def soak(entries: Sequence[Entry]) -> list[Plot]:
    soaked = [(entry, entry.row.soak) for entry in entries if entry.row.soak]
    is_cut = len(soaked) > len(canvas.PALETTE)
    if not (soaked := soaked[: len(canvas.PALETTE)]):
        return []
    windows = [entry.rounds.usable[0].window for entry, _ in soaked]
    lines = {
        THROUGHPUT.title: [_throughput(window) for window in windows],
        "°C": [_health(it, "temperature_c") for it in windows],
        "Clock, MHz": [_health(it, "clock_mhz") for it in windows],
    }
    lines = {label: parts for label, parts in lines.items() if any(map(len, parts))}
    unit, unit_s = _time_unit(max(window.duration_s for window in windows))
    panels = canvas.new_figure(1.4 + 1.4 * len(lines), len(lines), sharex=True)
    legend: dict[str, Artist] = {}
    for axes, (label, parts) in zip(panels, lines.items(), strict=True):
        for (entry, figures), window, part, colour in zip(
            soaked, windows, parts, canvas.PALETTE, strict=False
        ):
            points = _thinned(part[part[:, 0] >= window.start_s], _SOAK_POINTS)
            times = (points[:, 0] - window.start_s) / unit_s
            name = f"#{entry.number} {canvas.label(entry)}"
            (legend[name],) = axes.plot(times, points[:, 1], c=colour)
            if figures.throttled_after_s is not None:
                axes.axvline(figures.throttled_after_s / unit_s, c=colour, ls=":")
        axes.set(ylabel=label, xmargin=0.005)
    panels[0].set_ylim(0, 1.05 * panels[0].get_ylim()[1])
    panels[-1].set_xlabel(f"{unit} flat out")
    caption = "Throughput as the board heats. A dotted line marks the first throttling, if any."
    caption += f" Only the first {len(soaked)} variants are drawn." if is_cut else ""
    return [canvas.finish(panels[0], caption, legend)]


def _power(window: Window, plan: Plan) -> Points:
    return _points(wattmeter_of(plan).curve_w(window, load_of(window, plan)))


def _health(window: Window, field: str) -> Points:
    readings = ((health.time_s, getattr(health, field)) for health in window.trace.health)
    return _points([(time_s, value) for time_s, value in readings if value is not None])


def _throughput(window: Window) -> Points:
    marks = _points([(window.start_s, 0), *(window.work.progress if window.work else [])])
    # Counts are thinned before they become rates, as half a second may hold only a few images.
    marks = marks[np.unique(marks[:, 0], return_index=True)[1]]
    marks = marks[:: max(1, len(marks) // _SOAK_POINTS)]
    seconds, images = np.diff(marks, axis=0).T
    return np.column_stack([marks[:-1, 0] + seconds / 2, images / seconds])


def _points(pairs: Sequence[tuple[float, float]]) -> Points:
    return np.array(pairs, dtype=np.float64).reshape(-1, 2)


def _thinned(points: Points, most: int) -> Points:
    """The means of equal stretches, so that a long run does not make a huge page."""
    if len(points) <= most:
        return points
    return np.array([stretch.mean(axis=0) for stretch in np.array_split(points, most)])


def _time_unit(duration_s: float) -> tuple[str, float]:
    return ("Minutes", 60.0) if duration_s > 300 else ("Seconds", 1.0)


def _spans(
    windows: Sequence[Window], entries: Sequence[Entry], zero_s: float, unit_s: float
) -> dict[str, list[tuple[float, float]]]:
    clean = {id(taken.window) for entry in entries for taken in entry.rounds.clean}
    spans: dict[str, list[tuple[float, float]]] = {}
    for window in windows:
        loaded = "clean window" if id(window) in clean else "spoiled window"
        span = (window.start_s - zero_s) / unit_s, window.duration_s / unit_s
        spans.setdefault("idle" if window.variant is None else loaded, []).append(span)
    return spans


def _number_windows(axes: Axes, entries: Sequence[Entry], zero_s: float, unit_s: float) -> None:
    for entry in entries:
        for taken in entry.rounds.clean + entry.rounds.spoiled:
            middle = (taken.window.start_s + taken.window.duration_s / 2 - zero_s) / unit_s
            place = axes.get_xaxis_transform()
            axes.text(middle, 1.02, str(entry.number), transform=place, ha="center", size=8)
