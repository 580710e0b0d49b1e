"""The runs that make up each series' baseline."""

from collections.abc import Sequence

from msgspec.msgpack import encode

from edge.records.results import Summary
from edge.store.series import IN_SERIES, select_summaries, series_key
from edge.store.store import Store


def baseline_of(store: Store, run: Summary) -> list[Summary]:
    """Oldest first."""
    clause = f"{IN_SERIES} AND id IN (SELECT run FROM baselines) ORDER BY seq"
    members = select_summaries(store, clause, *series_key(run))
    # Under method 1 each new hostname began a baseline. The latest one is the board's.
    hosts = [each.machine.hostname for each in members if each.conditions.method == 1]
    return [m for m in members if m.conditions.method > 1 or m.machine.hostname == hosts[-1]]


def save_verdict(store: Store, run: Summary, baseline: Sequence[Summary]) -> None:
    """Store a run's verdict and its series' baseline, both or neither."""
    with store.connection as connection:
        connection.execute("UPDATE runs SET summary = ? WHERE id = ?", (encode(run), run.id))
        connection.execute(
            f"DELETE FROM baselines WHERE run IN (SELECT id FROM runs WHERE {IN_SERIES})",
            series_key(run),
        )
        connection.executemany("INSERT INTO baselines VALUES (?)", [(r.id,) for r in baseline])
