"""The runs of a series, as reports and metrics want them."""

from edge.records.raw import Plan
from edge.records.results import Summary
from edge.store.database import decode
from edge.store.store import Store


def own_series(store: Store, depth: int) -> list[list[Summary]]:
    """Each series measured on this board as its last runs. Both are newest first."""
    names = store.connection.execute(
        "SELECT name FROM runs WHERE origin != 'import' GROUP BY name ORDER BY max(seq) DESC"
    ).fetchall()
    clause = "name = ? AND origin != 'import' ORDER BY seq DESC LIMIT ?"
    return [select_summaries(store, clause, name, depth) for (name,) in names]


def leading_up_to(store: Store, run: Plan, depth: int) -> list[Summary]:
    """A run and those before it in its series on its board, newest first."""
    clause = "name = ? AND hostname = ? AND started <= ? ORDER BY started DESC, seq DESC LIMIT ?"
    return select_summaries(store, clause, run.name, run.machine.hostname, run.started, depth)


def select_summaries(store: Store, clause: str, *values: str | int) -> list[Summary]:
    found = store.connection.execute(f"SELECT summary FROM runs WHERE {clause}", values)
    return [decode(blob, Summary) for (blob,) in found]
