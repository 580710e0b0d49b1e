"""Runs in and out of the store. Each write is one transaction."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TypeVar

from msgspec.msgpack import encode

from edge.config.places import places
from edge.errors import InputError
from edge.records.raw import Evaluation, Plan, RawRun, Window
from edge.records.results import Summary
from edge.store.database import DamagedRecordError, connect, decode
from edge.wording import did_you_mean

T = TypeVar("T")

_PLAN_COLUMNS = ("id", "name", "started", "origin", "scheduled", "fingerprint")

# Both limits are counts, so a clock that jumps cannot age a run out.
_THIN = """
WITH scheduled AS (SELECT seq, started, status FROM runs WHERE scheduled AND origin = 'daemon'),
recent AS (SELECT seq FROM scheduled ORDER BY seq DESC LIMIT :runs),
daily AS (
    SELECT max(seq) AS seq FROM scheduled WHERE status = 'complete'
    GROUP BY substr(started, 1, 10) ORDER BY seq DESC LIMIT :days
)
DELETE FROM runs
WHERE seq IN (SELECT seq FROM scheduled EXCEPT SELECT seq FROM recent EXCEPT SELECT seq FROM daily)
    AND id NOT IN (SELECT run FROM baselines)
"""


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def insert(self, raw: RawRun, summary: Summary) -> bool:
        """Add a run with all that it has so far. False if it is here already."""
        plan = raw.plan
        row = {name: getattr(plan, name) for name in _PLAN_COLUMNS}
        row |= {"hostname": plan.machine.hostname, "serial": plan.machine.serial}
        row |= {"status": raw.status, "summary": encode(summary), "plan": encode(plan)}
        with self.connection:
            added = self.connection.execute(
                f"INSERT OR IGNORE INTO runs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row
            ).rowcount
            if added:
                for table, items in (("windows", raw.windows), ("evaluations", raw.evaluations)):
                    bodies = ((plan.id, encode(item)) for item in items)
                    self.connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", bodies)
        return bool(added)

    def add_window(self, run_id: str, window: Window) -> None:
        with self.connection:
            self.connection.execute("INSERT INTO windows VALUES (?, ?)", (run_id, encode(window)))

    def save_summary(self, summary: Summary) -> None:
        with self.connection:
            self.connection.execute(
                "UPDATE runs SET summary = ?, status = ? WHERE id = ?",
                (encode(summary), summary.status, summary.id),
            )

    def load(self, run_id: str) -> RawRun:
        query = "SELECT plan, status FROM runs WHERE id = ?"
        if not (found := self.connection.execute(query, (run_id,)).fetchone()):
            raise InputError(f"no run is called {run_id!r}. `edge history` lists the runs.")
        return RawRun(
            plan=decode(found[0], Plan),
            status=found[1],
            windows=self._records("windows", Window, run_id),
            evaluations=self._records("evaluations", Evaluation, run_id),
        )

    def summary(self, run_id: str) -> Summary:
        return self.select("id = ?", run_id)[0]

    def select(self, where: str, *values: object, skip_damaged: bool = False) -> list[Summary]:
        """Skip damaged runs where one old run must not stop every later report and check."""
        runs = []
        for (blob,) in self.connection.execute(f"SELECT summary FROM runs WHERE {where}", values):
            with suppress(DamagedRecordError) if skip_damaged else nullcontext():
                runs.append(decode(blob, Summary))
        return runs

    def find(self, reference: str | None) -> str:
        """The run with this id, or its start or end; or this series' latest; or the latest."""
        if reference is None:
            latest = self._ids("ORDER BY origin = 'user' DESC, origin = 'daemon' DESC, seq DESC")
            if not latest:
                raise InputError("no run is stored yet. Start one with `edge run`.")
            return latest[0]
        if named := self._ids("WHERE id = ?", reference) or self._ids(
            "WHERE name = ? ORDER BY origin = 'import', seq DESC", reference
        ):
            return named[0]
        starting = self._ids("WHERE instr(id, ?) = 1 AND ? != ''", reference, reference)
        matches = starting or self._ids("WHERE substr(id, -length(?)) = ?", reference, reference)
        if len(matches) != 1:
            cause = f"more than one run {'starts' if starting else 'ends'} with"
            cause = cause if matches else "no run is called"
            names = (name for (name,) in self.connection.execute("SELECT DISTINCT name FROM runs"))
            hint = "" if matches else did_you_mean(reference, names)
            raise InputError(f"{cause} {reference!r}.{hint} `edge history` lists the runs.")
        return matches[0]

    def delete(self, run_ids: Sequence[str]) -> set[str]:
        """Returns the names of their series."""
        query = "DELETE FROM runs WHERE id = ? RETURNING name"
        with self.connection:
            found = [self.connection.execute(query, (each,)).fetchall() for each in run_ids]
        return {name for rows in found for (name,) in rows}

    def summaries(
        self, name: str | None = None, limit: int | None = None, hostname: str | None = None
    ) -> list[Summary]:
        """Newest first."""
        return self.listed(Summary, name, limit, hostname)

    def listed(
        self, kind: type[T], name: str | None, limit: int | None, hostname: str | None
    ) -> list[T]:
        """As `summaries`, but only the fields of `kind` are decoded."""
        wanted = {"name": name, "hostname": hostname}
        tests = [f"{column} = :{column}" for column, value in wanted.items() if value is not None]
        found = self.connection.execute(
            f"SELECT summary FROM runs WHERE {' AND '.join(tests) or 'true'}"
            " ORDER BY seq DESC LIMIT coalesce(:limit, -1)",
            wanted | {"limit": limit},
        )
        return [decode(blob, kind) for (blob,) in found]

    def latest_fingerprint(self, name: str) -> str | None:
        found = self.connection.execute(
            "SELECT fingerprint FROM runs WHERE name = ? AND status = 'complete'"
            " AND origin != 'import' ORDER BY seq DESC LIMIT 1",
            (name,),
        ).fetchone()
        return str(found[0]) if found else None

    def _ids(self, clause: str, *values: str) -> list[str]:
        found = self.connection.execute(f"SELECT id FROM runs {clause} LIMIT 2", values)
        return [run_id for (run_id,) in found]

    def _records(self, table: str, kind: type[T], run_id: str) -> list[T]:
        query = f"SELECT body FROM {table} WHERE run = ? ORDER BY rowid"
        return [decode(body, kind) for (body,) in self.connection.execute(query, (run_id,))]


@contextmanager
def open_store(write: bool = True) -> Iterator[Store]:
    with connect(places(), write) as connection:
        yield Store(connection)


def thin(store: Store, keep_runs: int, keep_days: int) -> None:
    """Thin the daemon's scheduled runs, which would otherwise fill the SD card.

    The latest `keep_runs` stay, and the last complete run of each of `keep_days` days.
    """
    with store.connection:
        store.connection.execute(_THIN, {"runs": keep_runs, "days": keep_days})
