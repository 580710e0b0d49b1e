"""The live panes: the board's power, its heat, clock and load, and what is running now."""

import math

from rich.text import Text

from edge.meter.health import describe_throttling
from edge.records.board import EARLIER_SHIFT, Health, Meter
from edge.records.live import Activity, LiveState
from edge.report.columns import COMMAND_ENERGY, ENERGY, THROUGHPUT
from edge.report.text import ESTIMATE_WORDS, MISSING, energy, figure, is_estimate
from edge.tui.drawing import (
    ACCENT,
    BAD,
    GOOD,
    QUIET,
    WARNING,
    Pane,
    area_chart,
    bar,
    duration,
    round_up,
    spread,
    text,
    wrapped,
)
from edge.tui.watch import Snapshot

REFRESH_S = 1.0

_NO_WATTS = "Watts come from a run, or from the daemon between runs."
_AXIS_WIDTH = 5
_LABEL_WIDTH = 7
_READING_WIDTH = 11
_WARM_C, _THROTTLING_C, _HOTTEST_C = 70.0, 80.0, 85.0

ACTIVITY_HEIGHT = 3

_PHASES = {
    "preparing": "Preparing",
    "accuracy": "Checking the accuracy of",
    "cooling": "Cooling",
    "idle": "Measuring idle power",
    "measuring": "Measuring",
}
_CONFIDENCE_BAR = 10
_STALL_S, _STALL_FRAMES = 2.5, 3


def power_pane(snapshot: Snapshot, width: int, height: int) -> Pane:
    meter = snapshot.live.meter if snapshot.live else None
    history = snapshot.power_history_w[-max(1, width - _AXIS_WIDTH) :]
    known = [watts for watts in history if watts is not None]
    if len(known) < 2:
        about = f"This covers {meter.covers}." if meter else _NO_WATTS
        lines = [_power_now(snapshot), *wrapped(about, width, QUIET)]
        return Pane("Power", lines[:height], _basis(meter))
    extent = ""
    if meter:
        low, high = energy(min(known), meter.basis), energy(max(known), meter.basis)
        extent = f"{low} – {high} W in {duration(len(history) * REFRESH_S)}"
    headline = _power_now(snapshot)
    if headline.cell_len + len(extent) < width:
        headline = spread(headline, text(extent, QUIET), width)
    chart = _chart(history, round_up(max(known)), width, height - 1)
    return Pane("Power", [headline, *chart], _basis(meter))


def board_pane(snapshot: Snapshot, width: int, height: int) -> Pane:
    health = (snapshot.fresh and snapshot.fresh.health) or Health(0.0)
    share = snapshot.memory_used_mb / snapshot.memory_mb
    memory = f"{snapshot.memory_used_mb / 1e3:.1f}/{snapshot.memory_mb / 1e3:.1f} GB"
    clock = f"{health.clock_mhz:.0f} MHz" if health.clock_mhz else MISSING
    lines = [
        _temperature(health.temperature_c, width),
        _gauge("Memory", share, memory, WARNING if share > 0.9 else ACCENT, width),
        spread(_label("Clock"), text(clock), width),
        _throttling(health.throttle_bits, width),
    ]
    lines += _cores(snapshot.core_percents, width, height - len(lines))
    return Pane("Board", (lines + [Text()] * height)[:height])


def _basis(meter: Meter | None) -> Text | None:
    if meter is None:
        return None
    if is_estimate(meter.basis):
        return text(ESTIMATE_WORDS, WARNING)
    return text(f"{meter.basis} by {meter.source}", GOOD)


def _power_now(snapshot: Snapshot) -> Text:
    live = snapshot.fresh
    if live and live.meter and live.power_w is not None:
        return text(f"{energy(live.power_w, live.meter.basis)} W", "bold")
    if snapshot.status == "stale" or (live and live.meter and live.meter.period_s):
        return text("stale: no reading", f"bold {WARNING}")
    return text(f"{MISSING} W", QUIET)


def _chart(history: list[float | None], top_w: float, width: int, height: int) -> list[Text]:
    ticks = {0: f"{top_w:g}", height - 1: "0"}
    return [
        Text.assemble(
            (f"{ticks.get(number, ''):>3} {'┤' if number in ticks else '│'}", QUIET),
            (row.rjust(width - _AXIS_WIDTH), ACCENT),
        )
        for number, row in enumerate(area_chart(history, top_w, height))
    ]


def _label(name: str) -> Text:
    return text(name.ljust(_LABEL_WIDTH), QUIET)


def _gauge(name: str, fraction: float, reading: str, style: str, width: int) -> Text:
    reading = reading.rjust(_READING_WIDTH)
    length = max(0, width - _LABEL_WIDTH - len(reading) - 1)
    return Text.assemble(_label(name), bar(fraction, length, style), " ", reading)


def _temperature(celsius: float | None, width: int) -> Text:
    if celsius is None:
        return spread(_label("Temp"), text(MISSING), width)
    style = BAD if celsius >= _THROTTLING_C else WARNING if celsius >= _WARM_C else GOOD
    return _gauge("Temp", celsius / _HOTTEST_C, f"{celsius:.1f} °C", style, width)


def _throttling(bits: int | None, width: int) -> Text:
    if not bits:
        state = text(MISSING) if bits is None else text("none", GOOD)
        return spread(text("Throttling", QUIET), state, width)
    if now := describe_throttling(bits):
        return text(", ".join(now), f"bold {BAD}")
    return text("earlier: " + ", ".join(describe_throttling(bits >> EARLIER_SHIFT)), WARNING)


def _cores(percents: list[float], width: int, height: int) -> list[Text]:
    if height >= len(percents):
        return [
            _gauge(f"cpu{core}", percent / 100, f"{percent:.0f}%", ACCENT, width)
            for core, percent in enumerate(percents)
        ]
    across = math.ceil(len(percents) / max(1, height))
    length = (width + 2) // across - len("cpu0  100%  ")
    if length < 2:
        levels = "".join(area_chart([*percents], 100, 1))
        return [Text.assemble(_label("Cores"), (levels, ACCENT))]
    cells = [
        Text.assemble(
            (f"cpu{core} ", QUIET), bar(percent / 100, length, ACCENT), f"{percent:4.0f}%"
        )
        for core, percent in enumerate(percents)
    ]
    return [Text("  ").join(cells[at : at + across]) for at in range(0, len(cells), across)]


def activity_pane(snapshot: Snapshot, width: int) -> Pane:
    live = snapshot.live
    if live is None:
        return Pane("Now", [text("Nothing is running. Start a benchmark with `edge run`.", QUIET)])
    if snapshot.status == "stale":
        silence = f"Stale: the {live.writer} (pid {live.pid}) has said nothing for "
        lines = wrapped(silence + duration(snapshot.age_s or 0) + ".", width, WARNING)
    elif live.activity:
        news = _trouble(live, live.activity, snapshot.stalled_s) or _figures(live, live.activity)
        lines = [_subject(live.activity), _progress(live.activity, width), news]
    else:
        lines = wrapped(live.message or "", width)
    owner = f"{live.name or 'a run'} by {live.user}" if live.writer == "run" else "the daemon"
    return Pane("Now", lines[:ACTIVITY_HEIGHT], text(owner))


def _subject(activity: Activity) -> Text:
    return Text.assemble(_PHASES[activity.phase], " ", text(activity.subject, "bold"))


def _progress(activity: Activity, width: int) -> Text:
    left = "" if activity.remaining_s is None else f"{duration(activity.remaining_s)} left"
    return Text.assemble(
        bar(activity.fraction, max(0, width - 18), GOOD),
        f"{activity.fraction:5.0%}",
        (f"{left:>13}", QUIET),
    )


def _trouble(live: LiveState, activity: Activity, stalled_s: float) -> Text:
    rate = activity.throughput_ips
    if rate and not activity.is_command and stalled_s >= max(_STALL_S, _STALL_FRAMES / rate):
        return text(f"0 img/s: no new frame for {duration(stalled_s)}", f"bold {WARNING}")
    return text(live.message or "", WARNING)


def _figures(live: LiveState, activity: Activity) -> Text:
    parts = []
    if activity.throughput_ips is not None:
        parts.append(
            Text.assemble(
                (figure(activity.throughput_ips), "bold"),
                " executions/s" if activity.is_command else f" {THROUGHPUT.heading}",
            )
        )
    if activity.energy_j_per_image is not None and live.meter:
        column = COMMAND_ENERGY if activity.is_command else ENERGY
        column = column.suited_to(live.results).suited_to_values([activity.energy_j_per_image])
        joules = column.text(activity.energy_j_per_image, live.meter.basis)
        parts.append(Text.assemble((joules, "bold"), f" {column.heading}"))
    if activity.label is not None and activity.confidence is not None:
        confidence = bar(activity.confidence, _CONFIDENCE_BAR, ACCENT)
        label = text(activity.label, f"bold {ACCENT}")
        parts.append(Text.assemble(confidence, f"{activity.confidence:5.0%} ", label))
    return Text("    ").join(parts)
