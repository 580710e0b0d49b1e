"""What `edge energy` prints: the ledger's days and hours, or a watch's figures, with a chart."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from statistics import fmean

from rich.text import Text

from edge.records.board import Basis
from edge.records.energy import Day, Hour, Usage, Watched
from edge.report.text import ESTIMATE_WORDS, energy, estimate_mark, is_estimate, needs_thousandths
from edge.tui.drawing import ACCENT, QUIET, area_chart, bar, round_up, text, wrapped
from edge.wording import counted

_WIDEST = 80
_AXIS_WIDTH = 8
_CHART_HEIGHT = 4
_HOUR_WIDTH = 3
_HOUR_S = 3600
_DAY_ROW = "{:<14} {:>8} {:>7} {:>12}  {:<10}"
_MARKS = {"~": "~ estimated", "+": "+ mixed bases"}
_BASIS_WORDS: dict[Basis, str] = {
    "measured": "measured at the board's input",
    "derived": "derived from the PMIC's rails, without USB, fan and HATs",
    "estimated": f"{ESTIMATE_WORDS}, without a camera or other devices",
}


def usage_lines(usage: Usage, width: int) -> list[Text]:
    width = min(width, _WIDEST)
    bases = dict.fromkeys(basis for day in usage.days for basis in day.by_basis)
    note = f"Energy is {', or '.join(_BASIS_WORDS[basis] for basis in bases)}. "
    note += "Time with no readings is left out, and Covered is the rest."
    return [
        *_day_lines(usage.days, width),
        Text(),
        *_hour_lines(usage.hours, width),
        Text(),
        *wrapped(note, width, QUIET),
    ]


def watched_lines(watched: Watched, powers_w: Sequence[float | None], width: int) -> list[Text]:
    """`powers_w` are of equal stretches of the watch."""
    width = min(width, _WIDEST)
    basis = watched.basis
    headline = (
        f"{energy(watched.energy_j, basis)} J in {span(watched.seconds)}: "
        f"mean {energy(watched.power_w, basis)} W, peak {energy(watched.peak_power_w, basis)} W"
    )
    lines = wrapped(headline, width, "bold")
    lines += wrapped(f"A day like this takes {energy(24 * watched.power_w, basis)} Wh.", width)
    if len(powers_w) > 1:
        columns = _resampled(powers_w, max(1, width - _AXIS_WIDTH))
        length = span(watched.seconds + watched.gap_s)
        times = " " * _AXIS_WIDTH + "0" + length.rjust(len(columns) - 1)
        lines += [Text(), *_chart(columns, estimate_mark(basis)), text(times, QUIET), Text()]
    words = f"{basis} ({watched.source}: {watched.covers})"
    words = _BASIS_WORDS[basis] if is_estimate(basis) else words
    return lines + wrapped(f"Energy is {words}.", width, QUIET)


def span(seconds: float) -> str:
    if seconds < 119.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    parts = [f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count]
    return " ".join(parts)


def _day_lines(days: Sequence[Day], width: int) -> Iterator[Text]:
    """A day with two bases has a row for each: their sum would be neither."""
    heading = _DAY_ROW.format("Day", "Wh", "Mean W", "Covered", "Basis")
    yield text(heading, "bold")
    most_wh = max(use.energy_wh for day in days for use in day.by_basis.values()) or 1.0
    bar_width = max(0, width - len(heading) - 1)
    before: date | None = None
    for day in days:
        when = date.fromisoformat(day.date)
        if before and (missing := (when - before).days - 1):
            yield text(f"    {counted(missing, 'day')} with no readings", QUIET)
        before, name = when, f"{when:%a} {when}"
        for basis, use in day.by_basis.items():
            is_slight = needs_thousandths([use.energy_wh])  # the day's first seconds
            wh = "<0.01" if is_slight else energy(use.energy_wh, basis)
            figures = wh, energy(use.power_w, basis), span(use.covered_s)
            row = text(_DAY_ROW.format(name, *figures, basis) + " ")
            yield row + bar(use.energy_wh / most_wh, bar_width, ACCENT, track=" ")
            name = ""


def _hour_lines(hours: Sequence[Hour], width: int) -> Iterator[Text]:
    """Watts, so that an hour with few readings does not look like a thrifty one."""
    by_start = {datetime.fromisoformat(hour.start).timestamp(): hour for hour in hours}
    last_s = max(by_start)
    count = max(1, (width - _AXIS_WIDTH) // _HOUR_WIDTH)
    starts_s = [last_s - _HOUR_S * back for back in reversed(range(count))]
    powers_w: list[float | None] = []
    labels = marks = ""
    for start_s in starts_s:
        hour = by_start.get(start_s)
        powers_w += [hour.power_w if hour else None] * (_HOUR_WIDTH - 1) + [None]
        labels += f"{datetime.fromtimestamp(start_s).astimezone():%H}".ljust(_HOUR_WIDTH)
        marks += (_marks(hour) if hour else "").ljust(_HOUR_WIDTH)
    last = datetime.fromisoformat(by_start[last_s].start)
    yield text(f"Mean power by hour, to {last:%a %F}", "bold")
    yield from _chart(powers_w, "~" if "~" in marks else "")
    yield text(" " * _AXIS_WIDTH + labels, QUIET)
    meanings = [words for mark, words in _MARKS.items() if mark in marks]
    if meanings:
        yield text(" " * _AXIS_WIDTH + marks, QUIET)
        yield text(" " * _AXIS_WIDTH + "   ".join(meanings), QUIET)


def _marks(hour: Hour) -> str:
    return "".join(map(estimate_mark, hour.by_basis)) + ("+" if len(hour.by_basis) > 1 else "")


def _chart(powers_w: Sequence[float | None], mark: str) -> list[Text]:
    top_w = round_up(max(power_w or 0.0 for power_w in powers_w))
    axis = [f"{mark}{top_w:g} W", *[""] * (_CHART_HEIGHT - 2), "0"]
    return [
        Text.assemble((f"{label} ".rjust(_AXIS_WIDTH), QUIET), (row, ACCENT))
        for label, row in zip(axis, area_chart(powers_w, top_w, _CHART_HEIGHT), strict=True)
    ]


def _resampled(values: Sequence[float | None], count: int) -> list[float | None]:
    columns: list[float | None] = []
    for column in range(count):
        first, end = (place * len(values) // count for place in (column, column + 1))
        known = [value for value in values[first : max(end, first + 1)] if value is not None]
        columns.append(fmean(known) if known else None)
    return columns
