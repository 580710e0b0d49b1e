"""The list of runs. Only the fields below are decoded, which keeps years of runs quick to list."""

from typing import NamedTuple, TypeVar

from msgspec import Struct

from edge.records.results import Summary
from edge.store.database import decode
from edge.store.series import select_summaries
from edge.store.store import Store

T = TypeVar("T")


class Wanted(NamedTuple):
    name: str | None = None
    hostname: str | None = None
    limit: int | None = None


class _Machine(Struct, gc=False):
    hostname: str
    board: str


class _Power(Struct, gc=False):
    source: str
    basis: str


class _Check(Struct, gc=False):
    exit_code: int
    headline: str


class Listed(Struct, gc=False):
    id: str
    name: str
    started: str
    status: str
    origin: str
    machine: _Machine
    power: _Power
    check: _Check | None = None
    baseline: bool = False


def list_runs(store: Store, wanted: Wanted) -> list[Listed]:
    """Newest first."""
    members = {run for (run,) in store.connection.execute("SELECT run FROM baselines")}
    runs = _select(store, wanted, Listed)
    for run in runs:
        run.baseline = run.id in members
    return runs


def list_summaries(store: Store, wanted: Wanted) -> list[Summary]:
    return _select(store, wanted, Summary)


def series_of(store: Store, run: Summary, depth: int) -> list[Summary]:
    """The latest runs of this run's series on its board, oldest first."""
    is_imported = run.origin == "import"
    # Files can be imported in any order, but this board's clock may have jumped.
    order = "started DESC, seq DESC" if is_imported else "seq DESC"
    clause = f"name = ? AND hostname = ? AND (origin = 'import') = ? ORDER BY {order} LIMIT ?"
    found = select_summaries(store, clause, run.name, run.machine.hostname, is_imported, depth)
    return [each for each in reversed(found) if each.machine.serial == run.machine.serial]


def summary_of(store: Store, reference: str) -> Summary:
    return select_summaries(store, "id = ?", store.find(reference))[0]


def _select(store: Store, wanted: Wanted, kind: type[T]) -> list[T]:
    found = store.connection.execute(
        "SELECT summary FROM runs WHERE (:name IS NULL OR name = :name) AND (:hostname IS NULL"
        " OR hostname = :hostname) ORDER BY seq DESC LIMIT coalesce(:limit, -1)",
        wanted._asdict(),
    )
    return [decode(blob, kind) for (blob,) in found]
