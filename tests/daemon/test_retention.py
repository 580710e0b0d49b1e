import sqlite3
from contextlib import closing
from functools import cache

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.runs import build_run

from edge.analyse.document import analyse, summarise
from edge.store.database import SCHEMA
from edge.store.store import Store, thin

RUNS = st.fixed_dictionaries(
    {
        "origin": st.sampled_from(["daemon", "daemon", "daemon", "user", "import"]),
        "scheduled": st.sampled_from([True, True, False]),
        "day": st.integers(1, 6),  # in any order, as a clock that jumps leaves them
        "status": st.sampled_from(["complete", "complete", "interrupted"]),
        "baseline": st.sampled_from([False, False, False, True]),
    }
)


@cache
def template():
    raw = build_run(rounds=1)
    return raw, summarise(analyse(raw))


def add(store, number, run):
    raw, summary = template()
    plan = replace(
        raw.plan,
        id=str(number),
        origin=run["origin"],
        scheduled=run["scheduled"],
        started=f"2026-03-0{run['day']}T10:00:00Z",
    )
    store.insert(replace(raw, plan=plan, status=run["status"]), summary)
    if run["baseline"]:
        store.connection.execute("INSERT INTO baselines VALUES (?)", (plan.id,))


@given(st.lists(RUNS, min_size=8, max_size=30), st.integers(1, 4), st.integers(0, 4))
def test_only_old_scheduled_runs_go_and_their_windows_with_them(runs, keep_runs, keep_days):
    own = [n for n, run in enumerate(runs) if run["origin"] == "daemon" and run["scheduled"]]
    last_of_day = {runs[n]["day"]: n for n in own if runs[n]["status"] == "complete"}
    expected = {n for n, run in enumerate(runs) if n not in own or run["baseline"]}
    expected |= {*own[-keep_runs:], *sorted(last_of_day.values(), reverse=True)[:keep_days]}

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA + "PRAGMA foreign_keys = ON;")
        store = Store(connection)
        for number, run in enumerate(runs):
            add(store, number, run)
        thin(store, keep_runs, keep_days)
        for query in ("SELECT id FROM runs", "SELECT run FROM windows"):
            assert {int(run_id) for (run_id,) in connection.execute(query)} == expected
