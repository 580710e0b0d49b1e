"""The list of runs. Only the fields below are decoded, which keeps years of runs quick to list."""

from msgspec import Struct

from edge.store.store import Store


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


def list_runs(
    store: Store, name: str | None = None, limit: int | None = None, hostname: str | None = None
) -> list[Listed]:
    """Newest first."""
    members = {run for (run,) in store.connection.execute("SELECT run FROM baselines")}
    runs = store.listed(Listed, name, limit, hostname)
    for run in runs:
        run.baseline = run.id in members
    return runs
