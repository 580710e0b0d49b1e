"""Keeps the reports folder and node_exporter's textfiles up to date. The daemon imports this."""

import hashlib
import re
from contextlib import nullcontext, suppress
from pathlib import Path

from edge.config.places import places
from edge.errors import EdgeError
from edge.records.live import LiveState
from edge.records.results import Document, Summary
from edge.report import formats, prometheus
from edge.store.files import replace_file
from edge.store.series import leading_up_to, own_series
from edge.store.store import open_store

RUNS_FILE = "edge_runs.prom"
BOARD_FILE = "edge_board.prom"
REPORT_FORMATS = ("json", "csv", "md", "html")

# A checked series is never dropped: its alerts would resolve with nothing fixed.
UNCHECKED_SERIES_KEPT = 20


def publish(run: Document) -> None:
    """Replace the reports of this run's series."""
    with open_store(write=False) as store:
        history = leading_up_to(store, run.raw.plan, formats.HISTORY_RUNS)
    for format in REPORT_FORMATS:
        text = formats.render(run, format, history)
        replace_file(report_file(run.name, format), text.encode())


def publish_metrics(failed: Summary | None = None) -> None:
    """Write each kept series' latest figures and verdict, and delete the others' reports.

    `failed` is a night that the store may not have been able to take.
    """
    by_name: dict[str, list[Summary]] = {}
    with suppress(EdgeError) if failed else nullcontext(), open_store(write=False) as store:
        by_name = {runs[0].name: runs for runs in own_series(store)}
    if failed and failed not in by_name.setdefault(failed.name, []):
        by_name[failed.name].insert(0, failed)
    series = list(by_name.values())
    checked = [runs for runs in series if _is_checked(runs)]
    unchecked = [runs for runs in series if not _is_checked(runs)]
    kept = checked + unchecked[:UNCHECKED_SERIES_KEPT]
    _write_textfile(RUNS_FILE, prometheus.series_metrics(kept), durable=True)
    for runs in unchecked[UNCHECKED_SERIES_KEPT:]:
        for format in REPORT_FORMATS:
            report_file(runs[0].name, format).unlink(missing_ok=True)


def publish_board(state: LiveState, ledger_metrics: str = "") -> None:
    """Write the board's power, temperature and throttling. Each call is a write to the SD card."""
    _write_textfile(BOARD_FILE, prometheus.board_metrics(state) + ledger_metrics, durable=False)


def report_file(series: str, format: str) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", series).strip("-")[:80]
    if stem != series:
        # Two names must not share a file.
        stem = f"{stem or 'series'}-{hashlib.sha256(series.encode()).hexdigest()[:8]}"
    return places().reports_dir / (stem + formats.FORMATS[format].suffixes[0])


def _is_checked(runs: list[Summary]) -> bool:
    return any(run.check for run in runs)


def _write_textfile(name: str, text: str, durable: bool) -> None:
    folder = places().metrics_dir
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o2775)  # node_exporter is another user, and the umask may shut it out
    replace_file(folder / name, text.encode(), durable)
