"""The runs that make up each series' baseline. A series is a name on one board."""

from collections.abc import Sequence

from msgspec.msgpack import encode

from edge.records.results import Summary
from edge.store.series import select_summaries
from edge.store.store import Store

# Boards often share a hostname, so another board's run counts only once it is accepted.
_EARLIER = (
    "name = ? AND hostname = ? AND origin != 'import' AND status = 'complete'"
    " AND seq < (SELECT seq FROM runs WHERE id = ?)"
)


def baseline_of(store: Store, run: Summary) -> list[Summary]:
    """Oldest first."""
    clause = "name = ? AND hostname = ? AND id IN (SELECT run FROM baselines) ORDER BY seq"
    return select_summaries(store, clause, run.name, run.machine.hostname)


def runs_before(store: Store, run: Summary, depth: int, latest: bool = True) -> list[Summary]:
    """The latest, or else the first, of the series' complete runs before this one. Oldest first."""
    clause = f"{_EARLIER} ORDER BY seq {'DESC' if latest else 'ASC'} LIMIT ?"
    found = select_summaries(store, clause, run.name, run.machine.hostname, run.id, depth)
    return found[::-1] if latest else found


def save_verdict(store: Store, run: Summary, baseline: Sequence[Summary]) -> None:
    """Store a run's verdict and its series' baseline, both or neither."""
    with store.connection as connection:
        connection.execute("UPDATE runs SET summary = ? WHERE id = ?", (encode(run), run.id))
        connection.execute(
            "DELETE FROM baselines WHERE run IN"
            " (SELECT id FROM runs WHERE name = ? AND hostname = ?)",
            (run.name, run.machine.hostname),
        )
        connection.executemany("INSERT INTO baselines VALUES (?)", [(r.id,) for r in baseline])
