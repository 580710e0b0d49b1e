"""The runs and the baseline of a series, which is a name on one board."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.msgpack import encode

from edge.records.raw import Plan
from edge.records.results import Check, Summary
from edge.store.database import DamagedRecordError, decode
from edge.store.store import Store

# Its values come from `series_key`. A board is known by its serial number, since hostnames get
# shared and changed. With no serial number, every run measured here counts as this board's.
IN_SERIES = (
    "name = ? AND serial IS ? AND (serial NOT NULL OR hostname = ? OR (origin != 'import' AND ?))"
)


class _Outcome(Struct, gc=False):
    name: str
    status: str
    check: Check | None = None


def series_key(run: Plan | Summary) -> tuple[str, str | None, str, bool]:
    return run.name, run.machine.serial, run.machine.hostname, run.origin != "import"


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
    clause = f"{IN_SERIES} AND started <= ? ORDER BY started DESC, seq DESC LIMIT ?"
    return store.select(clause, *series_key(run), run.started, depth, skip_damaged=True)


def series_of(store: Store, run: Summary, depth: int) -> list[Summary]:
    """The latest runs of this run's series, oldest first."""
    is_imported = run.origin == "import"
    # Files can be imported in any order, but this board's clock may have jumped.
    order = "started DESC, seq DESC" if is_imported else "seq DESC"
    clause = f"{IN_SERIES} AND (origin = 'import') = ? ORDER BY {order} LIMIT ?"
    return store.select(clause, *series_key(run), is_imported, depth, skip_damaged=True)[::-1]


def runs_before(store: Store, run: Summary, depth: int, latest: bool = True) -> list[Summary]:
    """The latest, or else the first, of the complete runs measured here before it. Oldest first."""
    clause = (
        f"{IN_SERIES} AND origin != 'import' AND status = 'complete'"
        " AND seq < (SELECT seq FROM runs WHERE id = ?)"
        f" ORDER BY seq {'DESC' if latest else 'ASC'} LIMIT ?"
    )
    found = store.select(clause, *series_key(run), run.id, depth, skip_damaged=True)
    return found[::-1] if latest else found


def latest_by_board(store: Store, name: str | None) -> list[Summary]:
    """Each board's latest complete run of a series. The default is the one that most boards ran."""
    if name is None:
        found = store.connection.execute(
            "SELECT name FROM runs WHERE status = 'complete' GROUP BY name"
            " ORDER BY count(DISTINCT hostname || '/' || coalesce(serial, '')) DESC,"
            " max(origin = 'import') DESC, max(seq) DESC"
        ).fetchone()
        name = found[0] if found else ""
    runs = store.select(
        "name = ? AND status = 'complete' ORDER BY started, seq", name, skip_damaged=True
    )
    return list({run.machine.identity: run for run in runs}.values())


def latest_of_daemon(store: Store, name: str) -> Summary | None:
    clause = "name = ? AND origin = 'daemon' ORDER BY seq DESC LIMIT 1"
    return next(iter(store.select(clause, name)), None)


def baseline_of(store: Store, run: Summary) -> list[Summary]:
    """Oldest first."""
    clause = f"{IN_SERIES} AND id IN (SELECT run FROM baselines) ORDER BY seq"
    members = store.select(clause, *series_key(run))
    # Method 1 kept a baseline for each hostname that the board had. Use the latest hostname's.
    hosts = [each.machine.hostname for each in members if each.conditions.method == 1]
    return [m for m in members if m.conditions.method > 1 or m.machine.hostname == hosts[-1]]


def all_baselines(store: Store) -> list[Summary]:
    return store.select("id IN (SELECT run FROM baselines)", skip_damaged=True)


def save_verdict(store: Store, run: Summary, baseline: Sequence[Summary]) -> None:
    """Store a run's verdict and its series' baseline, both or neither."""
    with store.connection as connection:
        connection.execute("UPDATE runs SET summary = ? WHERE id = ?", (encode(run), run.id))
        connection.execute(
            f"DELETE FROM baselines WHERE run IN (SELECT id FROM runs WHERE {IN_SERIES})",
            series_key(run),
        )
        connection.executemany("INSERT INTO baselines VALUES (?)", [(r.id,) for r in baseline])
