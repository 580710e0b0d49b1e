"""The runs of a series, as reports and metrics want them."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from edge.records.raw import Plan
from edge.records.results import Check, Summary
from edge.store.database import DamagedRecordError, decode
from edge.store.store import Store


class _Outcome(Struct, gc=False):
    name: str
    status: str
    check: Check | None = None


def own_series(store: Store) -> list[list[Summary]]:
    """Each series measured on this board, as its latest run of each outcome. Newest first."""
    query = "SELECT summary FROM runs WHERE origin != 'import' ORDER BY seq DESC"
    series: dict[str, dict[object, Summary]] = {}
    for (blob,) in store.connection.execute(query):
        with suppress(DamagedRecordError):
            run = decode(blob, _Outcome)
            outcome = run.status, run.check.exit_code if run.check else None
            if outcome not in series.get(run.name, {}):
                summary = decode(blob, Summary)
                series.setdefault(run.name, {})[outcome] = summary
    return [list(runs.values()) for runs in series.values()]


def leading_up_to(store: Store, run: Plan, depth: int) -> list[Summary]:
    """A run and those before it in its series on its board, newest first."""
    clause = "name = ? AND hostname = ? AND started <= ? ORDER BY started DESC, seq DESC LIMIT ?"
    found = _readable(store, clause, run.name, run.machine.hostname, run.started, depth)
    return [summary for summary in found if summary.machine.serial == run.machine.serial]


def latest_by_board(store: Store, name: str | None) -> list[Summary]:
    """Each board's latest complete run of a series. The default is the one that most boards ran."""
    if name is None:
        found = store.connection.execute(
            "SELECT name FROM runs WHERE status = 'complete' GROUP BY name"
            " ORDER BY count(DISTINCT hostname) DESC, max(origin = 'import') DESC, max(seq) DESC"
        ).fetchone()
        name = found[0] if found else ""
    runs = _readable(store, "name = ? AND status = 'complete' ORDER BY started, seq", name)
    return list({(run.machine.hostname, run.machine.serial): run for run in runs}.values())


def select_summaries(store: Store, clause: str, *values: str | int) -> list[Summary]:
    found = store.connection.execute(f"SELECT summary FROM runs WHERE {clause}", values)
    return [decode(blob, Summary) for (blob,) in found]


def _readable(store: Store, clause: str, *values: str | int) -> Iterator[Summary]:
    """One damaged old run must not stop every later report."""
    for (blob,) in store.connection.execute(f"SELECT summary FROM runs WHERE {clause}", values):
        with suppress(DamagedRecordError):
            yield decode(blob, Summary)
