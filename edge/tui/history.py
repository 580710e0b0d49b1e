"""Stored runs, for `edge history` and `edge top`: the list, and each series' trend and verdict."""

import time
from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from rich.text import Text

from edge.analyse.fleet import board_names
from edge.analyse.naming import variant_name
from edge.records.results import Summary
from edge.report.columns import check_status, results_for, status
from edge.report.parts import Statement
from edge.report.screen import lines_of
from edge.report.text import MISSING, change, energy_note
from edge.store.series import baseline_of, series_of
from edge.store.store import Store
from edge.tui.drawing import (
    ACCENT,
    QUIET,
    GridColumn,
    duration,
    grid,
    reusing_last,
    sparkline,
    text,
    toned,
    wrapped,
)
from edge.wording import counted

_LEAST_SPAN = 0.15  # with 1% of noise, the line stays on its lowest steps
_NAMES_AND_FIGURES_WIDTH = 62

_SERIES_SHOWN = 4
_TREND_RUNS = 100
_NARROWEST = 72  # any less, and the table would shed the ids


def ago(run: Summary) -> str:
    age_s = time.time() - _started(run).timestamp()
    return f"{duration(age_s)} ago" if age_s >= 0 else _local_time(run)


def verdict(run: Summary) -> Text:
    return toned(check_status(run.check)) if run.check else Text()


@reusing_last
def trend_table(series: Sequence[Summary], width: int) -> list[Text]:
    """J/img of each variant from run to run, with the largest rise first."""
    complete = [run for run in series if run.status == "complete" and _is_timed(run)]
    if not complete:
        return []
    latest = complete[-1]
    comparable = [run for run in complete if _metering(run) == _metering(latest)]
    runs = comparable[-max(8, width - _NAMES_AND_FIGURES_WIDTH) :]
    joules_by_run = [_joules_by_variant(run) for run in runs]
    trends = [
        (row, [joules.get(variant_name(row)) for joules in joules_by_run]) for row in latest.results
    ]
    trends.sort(key=lambda trend: -(_rise(trend[1]) or 0))
    names = [text(variant_name(row, latest.results)) for row, _ in trends]
    lines = [text(sparkline(values, _LEAST_SPAN), ACCENT) for _, values in trends]
    energy = results_for(latest.results)[0]
    joules = [
        Text.assemble(energy.bare(row) if values[-1] else MISSING, (f" {energy.heading}", QUIET))
        for row, values in trends
    ]
    changes = [_rise(values) for _, values in trends]
    percents = [text(MISSING if it is None else change(it, is_brief=True)) for it in changes]
    columns = [
        GridColumn("Variant", names, is_name=True),
        GridColumn(counted(len(runs), "run"), lines),
        GridColumn("Latest", joules, numeric=True),
        GridColumn("vs first", percents, numeric=True),
    ]
    return grid(columns, width)


@reusing_last
def runs_table(runs: Sequence[Summary], width: int) -> list[Text]:
    # Among several boards, whose run it is matters more than when: its id tells that too.
    started_priority, from_priority = (
        (2, 4) if any(run.origin == "import" for run in runs) else (9, 2)
    )
    columns = [
        GridColumn("Started", [text(_local_time(run)) for run in runs], started_priority),
        GridColumn("Run", [text(run.id, QUIET) for run in runs], 5),
        GridColumn("Series", [text(run.name) for run in runs], is_name=True),
        GridColumn("From", [text(_source(run)) for run in runs], from_priority),
        GridColumn("Variants", [text(str(len(run.results))) for run in runs], 1, numeric=True),
        GridColumn("Power", [text(run.power.basis if run.results else "") for run in runs], 3),
        GridColumn("Outcome", [verdict(run) or _outcome(run) for run in runs]),
    ]
    return grid(columns, width)


def _is_timed(run: Summary) -> bool:
    return any(row.images for row in run.results)


def _metering(run: Summary) -> tuple[str, str | None]:
    return run.power.source, run.conditions.calibration


def _joules_by_variant(run: Summary) -> dict[str, float]:
    return {
        variant_name(row): row.energy_j_per_image.value
        for row in run.results
        if row.status == "ok" and row.energy_j_per_image
    }


def _rise(values: Sequence[float | None]) -> float | None:
    first = next((value for value in values[:-1] if value), None)
    return values[-1] / first - 1 if first and values[-1] else None


def _outcome(run: Summary) -> Text:
    if run.status == "interrupted":
        return toned(status(run.status))
    for word in ("failed", "invalid"):
        if count := sum(row.status == word for row in run.results):
            return toned(status(word)._replace(text=f"{count} {word}"))
    return text(run.status)


def _source(run: Summary) -> str:
    return run.machine.hostname if run.origin == "import" else run.origin


def _started(run: Summary) -> datetime:
    return datetime.fromisoformat(run.started)


def _local_time(run: Summary) -> str:
    return _started(run).astimezone().strftime("%Y-%m-%d %H:%M")


def history_lines(store: Store, runs: list[Summary], is_cut: bool, width: int) -> list[Text]:
    lines = runs_table(runs, max(width, _NARROWEST))
    if is_cut:
        lines.append(text(f"These are the latest {len(runs)}; --limit shows more.", QUIET))
    names = board_names(runs)
    one_of_each = {(run.name, run.origin == "import" and run.machine.identity): run for run in runs}
    histories = (series_of(store, run, _TREND_RUNS) for run in one_of_each.values())
    for history in islice((history for history in histories if len(history) > 1), _SERIES_SHOWN):
        last = history[-1]
        if not (trend := _trend(history, baseline_of(store, last), width)):
            continue
        lines += [
            text(""),
            text(
                f"{last.name} on {names.get(last.machine.identity, last.machine.hostname)}", "bold"
            ),
        ]
        lines += trend
    return lines


def _trend(history: list[Summary], baseline: list[Summary], width: int) -> list[Text]:
    last = history[-1]
    lines = trend_table(history, width)
    if measured := [run for run in history if run.status == "complete" and _is_timed(run)]:
        lines += wrapped(energy_note(measured[-1].power), width, QUIET)
    if baseline:
        count = counted(len(baseline), "run")
        lines += wrapped(f"The baseline is {count}, starting with {baseline[0].id}.", width, QUIET)
    if last.check and last.check.exit_code:
        lines += lines_of([[Statement(last.check.headline, last.check.details)]], width)
    return lines
