"""Stored runs: a series' trend, its verdict, and the list."""

import time
from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from edge.errors import ExitCode
from edge.records.results import Summary
from edge.report.text import MISSING, energy, variant_name
from edge.tui.drawing import (
    ACCENT,
    BAD,
    GOOD,
    QUIET,
    WARNING,
    duration,
    reusing_last,
    sparkline,
    text,
)
from edge.tui.grid import Column, grid
from edge.wording import counted

_VERDICTS: dict[int, tuple[str, str]] = {
    ExitCode.OK: ("passed", GOOD),
    ExitCode.REGRESSION: ("regression", f"bold {BAD}"),
    ExitCode.NO_VERDICT: ("no verdict", WARNING),
}
_LEAST_SPAN = 0.15  # with 1% of noise, the line stays on its lowest steps
_NAMES_AND_FIGURES_WIDTH = 62


def ago(run: Summary) -> str:
    age_s = time.time() - _started(run).timestamp()
    return f"{duration(age_s)} ago" if age_s >= 0 else _local_time(run)


def verdict(run: Summary) -> Text:
    if run.check is None:
        return Text()
    return text(*_VERDICTS.get(run.check.exit_code, ("failed", f"bold {BAD}")))


@reusing_last
def trend_table(series: Sequence[Summary], width: int) -> list[Text]:
    """J/img of each variant from run to run, with the largest rise first."""
    complete = [run for run in series if run.status == "complete" and run.results]
    if not complete:
        return []
    latest = complete[-1]
    comparable = [run for run in complete if _metering(run) == _metering(latest)]
    runs = comparable[-max(8, width - _NAMES_AND_FIGURES_WIDTH) :]
    joules_by_run = [_joules_by_variant(run) for run in runs]
    trends = [
        (row, [joules.get(variant_name(row)) for joules in joules_by_run]) for row in latest.results
    ]
    trends.sort(key=lambda trend: -(_change(trend[1]) or 0))
    names = [text(variant_name(row, latest.results)) for row, _ in trends]
    lines = [text(sparkline(values, _LEAST_SPAN), ACCENT) for _, values in trends]
    joules = [_with_unit(energy(values[-1], row.basis), "J/img") for row, values in trends]
    changes = [_change(values) for _, values in trends]
    percents = [text(MISSING if change is None else f"{change:+.1%}") for change in changes]
    columns = [
        Column("Variant", names, is_name=True),
        Column(counted(len(runs), "run"), lines),
        Column("Latest", joules, numeric=True),
        Column("vs first", percents, numeric=True),
    ]
    return grid(columns, width)


@reusing_last
def runs_table(runs: Sequence[Summary], width: int) -> list[Text]:
    # Among several boards, whose run it is matters more than when: its id tells that too.
    started_need, from_need = (2, 4) if any(run.origin == "import" for run in runs) else (9, 2)
    columns = [
        Column("Started", [text(_local_time(run)) for run in runs], started_need),
        Column("Run", [text(run.id, QUIET) for run in runs], 5),
        Column("Series", [text(run.name) for run in runs], is_name=True),
        Column("From", [text(_source(run)) for run in runs], from_need),
        Column("Variants", [text(str(len(run.results))) for run in runs], 1, numeric=True),
        Column("Power", [text(run.power.basis if run.results else "") for run in runs], 3),
        Column("Outcome", [verdict(run) or _outcome(run) for run in runs]),
    ]
    return grid(columns, width)


def _metering(run: Summary) -> tuple[str, str | None]:
    return run.power.source, run.conditions.calibration


def _with_unit(value: str, unit: str) -> Text:
    return Text.assemble(value, (f" {unit}", QUIET))


def _joules_by_variant(run: Summary) -> dict[str, float]:
    return {
        variant_name(row): row.energy_j_per_image.value
        for row in run.results
        if row.status == "ok" and row.energy_j_per_image
    }


def _change(values: Sequence[float | None]) -> float | None:
    first = next((value for value in values[:-1] if value), None)
    return values[-1] / first - 1 if first and values[-1] else None


def _outcome(run: Summary) -> Text:
    if run.status == "interrupted":
        return text("interrupted", QUIET)
    for status, style in (("failed", BAD), ("invalid", WARNING)):
        if count := sum(row.status == status for row in run.results):
            return text(f"{count} {status}", style)
    return text("complete")


def _source(run: Summary) -> str:
    return run.machine.hostname if run.origin == "import" else run.origin


def _started(run: Summary) -> datetime:
    return datetime.fromisoformat(run.started)


def _local_time(run: Summary) -> str:
    return _started(run).astimezone().strftime("%Y-%m-%d %H:%M")
