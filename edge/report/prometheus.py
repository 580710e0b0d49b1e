"""Runs and the board's state as Prometheus metrics. The daemon imports this: keep it light.

node_exporter rejects a series that two files hold, and a file that has sample timestamps. So the
board's metrics and the runs' share no name, and times are values.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import get_args

from edge.errors import ExitCode
from edge.records.board import EARLIER_SHIFT, Basis, Throttle
from edge.records.doubts import Claim, Status
from edge.records.live import LiveState
from edge.records.raw import COMMAND
from edge.records.results import Document, Row, Summary
from edge.report.columns import COLUMNS, COMMAND_RESULTS, Column
from edge.report.text import is_estimate
from edge.runtimes import is_switched_to_fp16
from edge.wording import printable

METRICS = {
    "edge_run_timestamp_seconds": "When the series' latest complete run started.",
    "edge_run_variants": "Variants in that run, by status.",
    "edge_run_idle_power_watts": "Board power with no model loaded.",
    "edge_check_timestamp_seconds": "When the series' latest checked run started.",
    "edge_check_exit_code": "That check: 0 fine, 1 failed, 3 regression, 4 no verdict.",
    "edge_check_regression": "1 if the latest check that reached a verdict found a regression.",
    "edge_variant_info": "Always 1. Its arithmetic label says what the runtime computed in.",
    "edge_variant_ok": "1 if the variant's status is ok. Costs that are in doubt are left out.",
    "edge_variant_latency_seconds": "Time from frame to answer.",
    **{it.gauge.name: it.gauge.help for it in (*COLUMNS, *COMMAND_RESULTS) if it.gauge},
    "edge_board_timestamp_seconds": "When the board's metrics were written.",
    "edge_board_power_watts": "Board input power.",
    "edge_board_temperature_celsius": "Temperature of the SoC.",
    "edge_board_clock_hertz": "CPU clock.",
    "edge_board_throttled": "1 while the firmware limits the board for this cause.",
    "edge_board_throttled_since_boot": "1 if the firmware has done so since the board started.",
    "edge_board_sensor_up": "1 while the power sensor gives readings. Absent with the estimate.",
    "edge_board_energy_joules_total": "Energy in the board's ledger.",
    "edge_board_energy_covered_seconds_total": "The time that this energy was used in.",
}

THROTTLE_CAUSES = {
    Throttle.UNDERVOLTAGE: "undervoltage",
    Throttle.CAPPED: "frequency_cap",
    Throttle.THROTTLED: "throttling",
    Throttle.SOFT_LIMIT: "soft_temperature_limit",
}

# All that the text format escapes in a label's value.
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Labels = dict[str, str]
Sample = tuple[str, Labels, float | None]


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    """One run, with its verdict if it was checked."""
    return _exposition([*_run_samples(document), *_check_samples([document])])


def series_metrics(series: Iterable[Sequence[Summary]]) -> str:
    """The latest figures and verdict of each series, given as its runs, newest first."""
    samples: list[Sample] = []
    for runs in series:
        if latest := next((run for run in runs if run.status == "complete"), None):
            samples += _run_samples(latest)
        samples += _check_samples(runs)
    return _exposition(samples)


def board_metrics(state: LiveState) -> str:
    """The board as it is now."""
    return _exposition(
        [
            ("edge_board_timestamp_seconds", {}, round(time.time())),
            *_power_samples(state),
            *_health_samples(state),
        ]
    )


def ledger_metrics(energy_mj: Mapping[Basis, int], covered_ms: Mapping[Basis, int]) -> str:
    """The ledger's totals."""
    samples: list[Sample] = []
    for basis, millijoules in energy_mj.items():
        labels: Labels = {"basis": basis}
        samples += [
            ("edge_board_energy_joules_total", labels, millijoules / 1000),
            ("edge_board_energy_covered_seconds_total", labels, covered_ms.get(basis, 0) / 1000),
        ]
    return _exposition(samples)


def _run_samples(run: Document | Summary) -> Iterator[Sample]:
    series = {"series": run.name}
    yield "edge_run_timestamp_seconds", series, _unix_time_s(run.started)
    yield "edge_run_idle_power_watts", series | {"basis": run.power.basis}, run.power.idle_w
    for status in get_args(Status):
        count = sum(row.status == status for row in run.results)
        yield "edge_run_variants", series | {"status": status}, count
    for row in run.results:
        if row.runtime == COMMAND:
            yield from _figure_samples(row, series | {"command": row.model}, COMMAND_RESULTS)
            continue
        labels = series | _variant_labels(row)
        yield "edge_variant_ok", labels, row.status == "ok"
        if row.arithmetic:
            yield "edge_variant_info", labels | {"arithmetic": row.arithmetic}, 1
        yield from _figure_samples(row, labels, COLUMNS)
        yield from _latency_samples(row, labels)


def _variant_labels(row: Row) -> Labels:
    return {
        "model": row.model,
        "file": PurePath(row.file).name,  # a bundle may hold two files of one precision
        "runtime": row.runtime,
        "precision": row.precision,
        "threads": str(row.threads),
        "pace": "peak" if row.fps is None else f"{row.fps:g} fps",
        # Only where it is a setting, so that no other variant's series changes its labels.
        **({"arithmetic": "fp16"} if is_switched_to_fp16(row.runtime, row.arithmetic) else {}),
    }


def _figure_samples(row: Row, labels: Labels, columns: Iterable[Column]) -> Iterator[Sample]:
    for column in columns:
        if (gauge := column.gauge) and (gauge.needs is None or row.may_claim(gauge.needs)):
            basis = {"basis": row.basis} if column.is_energy else {}
            yield gauge.name, {**labels, **basis}, _scaled(column.value(row), gauge.scale)


def _latency_samples(row: Row, labels: Labels) -> Iterator[Sample]:
    if row.latency_ms and row.may_claim(Claim.COST):
        for statistic in ("mean", "p50", "p90", "p99"):
            seconds = _scaled(getattr(row.latency_ms, statistic), 0.001)
            yield "edge_variant_latency_seconds", labels | {"statistic": statistic}, seconds


def _check_samples(runs: Sequence[Document | Summary]) -> Iterator[Sample]:
    checked = [(run, run.check.exit_code) for run in runs if run.check]
    if not checked:
        return
    latest, exit_code = checked[0]
    series = {"series": latest.name}
    yield "edge_check_timestamp_seconds", series, _unix_time_s(latest.started)
    yield "edge_check_exit_code", series, exit_code
    # A hot night says nothing about a regression, so it must not resolve the alert.
    verdicts = (code for _, code in checked if code in (ExitCode.OK, ExitCode.REGRESSION))
    yield "edge_check_regression", series, next(verdicts, None) == ExitCode.REGRESSION


def _power_samples(state: LiveState) -> Iterator[Sample]:
    if meter := state.meter:
        labels: Labels = {"source": meter.source, "basis": meter.basis}
        yield "edge_board_power_watts", labels, state.power_w
    # The estimate always opens, so a daemon with no meter has failed to open a sensor.
    expects_readings = not is_estimate(meter.basis) if meter else state.writer == "daemon"
    if expects_readings:
        yield "edge_board_sensor_up", {}, state.power_w is not None


def _health_samples(state: LiveState) -> Iterator[Sample]:
    if not (health := state.health):
        return
    yield "edge_board_temperature_celsius", {}, health.temperature_c
    yield "edge_board_clock_hertz", {}, _scaled(health.clock_mhz, 1e6)
    if (bits := health.throttle_bits) is not None:
        earlier = bits >> EARLIER_SHIFT
        for flag, cause in THROTTLE_CAUSES.items():
            yield "edge_board_throttled", {"cause": cause}, bool(bits & flag)
            yield "edge_board_throttled_since_boot", {"cause": cause}, bool(earlier & flag)


def _exposition(samples: Iterable[Sample]) -> str:
    """Written here because prometheus_client would load an HTTP server into the idle daemon."""
    families: dict[str, dict[str, float]] = {}
    for name, labels, value in samples:
        if value is not None:
            pairs = [f'{k}="{printable(v).translate(_ESCAPES)}"' for k, v in sorted(labels.items())]
            series = f"{name}{{{','.join(pairs)}}}" if pairs else name
            families.setdefault(name, {})[series] = float(value)
    lines = []
    for name, values in families.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP {name} {METRICS[name]}\n", f"# TYPE {name} {kind}\n"]
        lines += [f"{series} {value}\n" for series, value in values.items()]
    return "".join(lines)


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _unix_time_s(started: str) -> float:
    return datetime.fromisoformat(started).timestamp()
