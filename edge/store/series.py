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
    found = select_summaries(store, clause, run.name, run.machine.hostname, run.started, depth)
    return [summary for summary in found if summary.machine.serial == run.machine.serial]


def latest_by_board(store: Store, name: str | None) -> list[Summary]:
    """Each board's latest complete run of a series. The default is the one that most boards ran."""
    if name is None:
        found = store.connection.execute(
            "SELECT name FROM runs WHERE status = 'complete' GROUP BY name"
            " ORDER BY count(DISTINCT hostname) DESC, max(origin = 'import') DESC, max(seq) DESC"
        ).fetchone()
        name = found[0] if found else ""
    latest: dict[tuple[str, str | None], Summary] = {}
    query = "SELECT summary FROM runs WHERE name = ? AND status = 'complete' ORDER BY started, seq"
    for (blob,) in store.connection.execute(query, (name,)):
        run = decode(blob, Summary)
        latest[run.machine.hostname, run.machine.serial] = run
    return list(latest.values())


def select_summaries(store: Store, clause: str, *values: str | int) -> list[Summary]:
    found = store.connection.execute(f"SELECT summary FROM runs WHERE {clause}", values)
    return [decode(blob, Summary) for (blob,) in found]
