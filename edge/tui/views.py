"""Lays the panes out for the chosen view and the size of the terminal."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rich.text import Text

from edge.records.results import Row, Summary
from edge.tui.drawing import (
    ACCENT,
    BAD,
    FRAME_WIDTH,
    GOOD,
    QUIET,
    WARNING,
    Pane,
    fit,
    framed,
    spread,
    text,
    wrapped,
)
from edge.tui.history import ago, runs_table, trend_table, verdict
from edge.tui.live import ACTIVITY_HEIGHT, activity_pane, board_pane, power_pane
from edge.tui.results import ORDERS, problem_lines, results_table
from edge.tui.watch import Snapshot, Stored

View = Literal["live", "results", "history"]
VIEWS: tuple[View, ...] = ("live", "results", "history")
NARROWEST, LOWEST = 60, 20

_STATUS_STYLES = {"running": GOOD, "idle": ACCENT, "stale": f"bold {WARNING}", "off": QUIET}
_LEAST_BOARD_HEIGHT, _MOST_BOARD_HEIGHT = 6, 24


@dataclass
class Choices:
    """What the keys have chosen."""

    view: View = "live"
    order: str = next(iter(ORDERS))
    first_line: int = 0


def frame(
    snapshot: Snapshot, choices: Choices, where: str, width: int, height: int | None
) -> list[Text]:
    """The whole screen. With no height, it is as tall as its contents and has no key line."""
    if height is not None and (width < NARROWEST or height < LOWEST):
        advice = f"edge top needs {NARROWEST}×{LOWEST} or more. Press q to quit."
        return wrapped(advice, width)[:height]
    inner_width = width - FRAME_WIDTH
    # Two lines go to the header and the keys, and one to the bottom of the frame.
    room = None if height is None else height - 3
    if choices.view == "live" or room is None:
        bands = _live(snapshot, choices.order, inner_width, room)
    else:
        bands = [[(_scrolling_pane(snapshot, choices, inner_width, room - 1), inner_width)]]
    keys = [] if height is None else [_keys(choices, width)]
    return [_header(snapshot, where, width), *framed(bands), *keys]


def _header(snapshot: Snapshot, where: str, width: int) -> Text:
    state = "no run, no daemon" if snapshot.status == "off" else snapshot.status
    right = Text.assemble(
        (f"● {state}", _STATUS_STYLES[snapshot.status]), (time.strftime("  %H:%M:%S "), QUIET)
    )
    return spread(Text.assemble((" edge top  ", "bold"), text(where, QUIET)), right, width)


def _keys(choices: Choices, width: int) -> Text:
    tabs = Text(" ")
    for number, view in enumerate(VIEWS, 1):
        tabs.append(f" {number} {view} ", f"reverse {ACCENT}" if view == choices.view else "")
    hints = {
        "s": f"sort: {choices.order}" if choices.view != "history" else "",
        "↑↓": "scroll" if choices.view != "live" and width >= 72 else "",
        "q": "quit",
    }
    shown = [
        Text.assemble((key, "bold"), (f" {hint} ", QUIET)) for key, hint in hints.items() if hint
    ]
    return spread(tabs, Text(" ").join(shown), width)


def _live(
    snapshot: Snapshot, order: str, width: int, room: int | None
) -> list[list[tuple[Pane, int]]]:
    now = activity_pane(snapshot, width)
    results = _results_pane(snapshot, order, width)
    nightly = _series_pane(snapshot.stored.series, width)
    board_height = _LEAST_BOARD_HEIGHT
    if room is not None:
        room -= ACTIVITY_HEIGHT + 3 + bool(nightly)  # each band has a rule above it
        board_height, results_height, nightly_height = _share(room, results, nightly)
        now = _cut(now, ACTIVITY_HEIGHT)
        results = _cut(results, results_height, "results")
        nightly = nightly and _cut(nightly, nightly_height, "history")
    board_width = min(48, max(32, width // 3))
    power_width = width - board_width - 3
    top = [
        (power_pane(snapshot, power_width, board_height), power_width),
        (board_pane(snapshot, board_width, board_height), board_width),
    ]
    return [top, *([(pane, width)] for pane in (now, results, nightly) if pane)]


def _share(room: int, results: Pane, nightly: Pane | None) -> tuple[int, int, int]:
    """Heights for the board, the results and the nightly. The chart takes what is left over."""
    board_height = max(_LEAST_BOARD_HEIGHT, room // 4)
    spare = room - board_height
    nightly_height = 0
    if nightly:
        least = max(1 if spare < 7 else 2, spare // 3)
        nightly_height = min(len(nightly.lines), max(least, spare - len(results.lines)))
    left_over = max(0, spare - nightly_height - len(results.lines))
    board_height = max(board_height, min(_MOST_BOARD_HEIGHT, board_height + left_over))
    return board_height, room - board_height - nightly_height, nightly_height


def _cut(pane: Pane, height: int, whole_in: View = "live") -> Pane:
    hidden = len(pane.lines) - height
    return _window(pane, 0, height, f"{hidden} more in {whole_in}" if hidden > 0 else "")


def _window(pane: Pane, first: int, height: int, note: str) -> Pane:
    lines = [*pane.lines[first : first + height], *[Text()] * height][:height]
    parts = filter(None, [pane.detail, text(note, QUIET)])
    return Pane(pane.title, lines, text(" · ", QUIET).join(parts))


def _shown_results(snapshot: Snapshot) -> tuple[Sequence[Row], str]:
    if snapshot.live and snapshot.live.results:
        return snapshot.live.results, "stale" if snapshot.status == "stale" else "so far"
    for run in snapshot.stored.runs:
        if run.origin != "import" and any(row.images or row.problems for row in run.results):
            interrupted = ", interrupted" if run.status == "interrupted" else ""
            basis = run.power.basis + (", only ranks" if run.power.ranks_only else "")
            # The store has a run as interrupted until it is complete.
            if interrupted and snapshot.fresh and snapshot.fresh.name == run.name:
                return run.results, "so far"
            return run.results, f"{run.name}, {ago(run)}{interrupted} · {basis}"
    return [], ""


def _results_pane(snapshot: Snapshot, order: str, width: int, problems: bool = False) -> Pane:
    rows, detail = _shown_results(snapshot)
    lines = wrapped(snapshot.stored.problem or "", width, BAD)
    if rows:
        lines += results_table(rows, order, width) + (
            problem_lines(rows, width) if problems else []
        )
    return Pane("Results", lines or [text("No results yet.", QUIET)], text(detail))


def _series_pane(series: Sequence[Summary], width: int, whole: bool = False) -> Pane | None:
    if not series:
        return None
    latest = next((run for run in reversed(series) if run.check), series[-1])
    detail = Text(" ").join(filter(None, [verdict(latest), text(ago(latest))]))
    table = trend_table(series, width)
    if table and not whole:
        detail += text(" · run by run", QUIET)
    if latest.check is None:
        said = []
    elif whole:
        sentences = [latest.check.headline, *latest.check.details]
        said = [line for sentence in sentences for line in wrapped(sentence, width)]
    else:
        said = [fit(text(latest.check.headline), width)] if latest.check.exit_code else []
    return Pane(text(latest.name).plain, said + (table if whole else table[1:]), detail)


def _history_pane(stored: Stored, width: int) -> Pane:
    lines = wrapped(stored.problem or "", width, BAD)
    if series := _series_pane(stored.series, width, whole=True):
        heading = Text.assemble((series.title, "bold"), " ", series.detail or "")
        lines += [heading, *series.lines, Text()]
    lines += runs_table(stored.runs, width) if stored.runs else []
    return Pane("History", lines or [text("No runs yet.", QUIET)])


def _scrolling_pane(snapshot: Snapshot, choices: Choices, width: int, height: int) -> Pane:
    if choices.view == "results":
        pane = _results_pane(snapshot, choices.order, width, problems=True)
    else:
        pane = _history_pane(snapshot.stored, width)
    first = choices.first_line = max(0, min(choices.first_line, len(pane.lines) - height))
    place = f"lines {first + 1}–{first + height} of {len(pane.lines)}"
    return _window(pane, first, height, place if len(pane.lines) > height else "")
