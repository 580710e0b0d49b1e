"""One line for each variant, at full precision, for spreadsheets and data frames."""

import csv
import io
from collections.abc import Mapping, Sequence

from edge.records.fleet import Fleet
from edge.records.results import Document, Interval, Summary
from edge.report.columns import COLUMNS, COSTS, value_at
from edge.wording import printable


def _parts(prefix: str, field: str, names: str) -> dict[str, str]:
    return {prefix.format(name): f"{field}.{name}" for name in names.split()}


def _intervals(names: str) -> dict[str, str]:
    ends = {"": "value", "_low": "low", "_high": "high"}
    return {
        name + suffix: f"{name}.{end}" for name in names.split() for suffix, end in ends.items()
    }


def _whole(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


# Header -> the path to its value in a Row. Users' scripts rely on this order, so a new figure
# goes at the end, from edge.report.columns.
_FIRST_COLUMNS = {
    **_whole("model runtime precision threads fps status basis"),
    **_intervals("energy_j_per_image net_energy_j_per_image throughput_ips power_w"),
    **_intervals("cpu_ms_per_image"),
    **_parts("latency_{}_ms", "latency_ms", "mean p50 p90 p99"),
    **_parts("{}_ms", "stages_ms", "capture preprocess inference decode"),
    **_whole("load_ms warmup_ms setup_energy_j peak_rss_mb cpu_percent temperature_c clock_mhz"),
    **_whole("size_mb parameters macs rounds spoiled_windows images dropped_frames"),
    **_parts("{}", "accuracy", "top1 top1_low top1_high top5 correct total macro_f1 map"),
    **_parts("int8_{}", "int8", "verdict agreement kept"),
    **_parts("soak_{}", "soak", "cold_ips sustained_ips throttled_after_s"),
    **_parts("{}", "studies", "gflops seconds_per_image assumed_energy_j board_cpu_percent"),
    **_parts("{}", "studies", "normalised_cpu expected_cpu_percent"),
    **_parts("{}", "studies", "mean_confidence_percent eff_score"),
    **_whole("file sha256 problems"),
}
# After the run's own columns, so that no column changes its place.
_LATER_COLUMNS = {
    "latency_max_ms": "latency_ms.max",
    **_parts("{}", "preprocessing", "normalize bgr resize"),
    **_parts("against_{}", "against", "file verdict energy_ratio throughput_ratio"),
    "arithmetic": "arithmetic",
    **{
        column.path.replace(".", "_"): column.path
        for column in COLUMNS
        if {column.path, f"{column.path}.value"}.isdisjoint(_FIRST_COLUMNS.values())
    },
    **_parts("detection_{}", "detection", "map_low map_high images"),
    "task": "task",
    "nms_ms": "stages_ms.nms",
}
_COMMAND_COLUMNS = {
    **_whole("command status basis"),
    **_intervals("energy_j net_energy_j seconds power_w times_cheapest"),
    **_whole("peak_power_w cpu_percent peak_rss_mb rounds executions problems"),
}
_FLEET_FIELDS = ("model", "runtime", "precision", "threads", "fps", "board_model", "basis")


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    run = {
        "run": document.id,
        "series": document.name,
        "started": document.started,
        "hostname": document.machine.hostname,
        "power_source": document.power.source,
        "idle_w": document.power.idle_w,
        "idle_cpu_percent": document.idle_cpu_percent,
    }
    if document.commands:
        cells = (
            {key: value_at(row, path) for key, path in _COMMAND_COLUMNS.items()}
            for row in document.commands
        )
        return _as_csv([*_COMMAND_COLUMNS, *run], [record | run for record in cells])
    records = [
        {header: value_at(row, path) for header, path in (_FIRST_COLUMNS | _LATER_COLUMNS).items()}
        | run
        for row in document.results
    ]
    return _as_csv([*_FIRST_COLUMNS, *run, *_LATER_COLUMNS], records)


def render_fleet(fleet: Fleet) -> str:
    """A line for each variant on each board."""
    names = [column.field for column in COSTS]
    figures = [name + suffix for name in names for suffix in ("", "_median", "_outlier")]
    runs = {board.name: board.run for board in fleet.boards}
    records = []
    for variant in fleet.variants:
        for board in variant.throughput_ips.by_board:
            record = {"board": board, "run": runs[board], "series": fleet.series}
            record["arithmetic"] = variant.arithmetic
            record |= {field: getattr(variant, field) for field in _FLEET_FIELDS}
            for name in names:
                spread = getattr(variant, name)
                record[name], record[f"{name}_median"] = spread.by_board[board], spread.median
                record[f"{name}_outlier"] = str(any(it.board == board for it in spread.outliers))
            records.append(record)
    return _as_csv(["board", *_FLEET_FIELDS, *figures, "run", "series", "arithmetic"], records)


def _as_csv(headers: Sequence[str], records: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows([_cell(record[header]) for header in headers] for record in records)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, Interval):
        return value.value
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
