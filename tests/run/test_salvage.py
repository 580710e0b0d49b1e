"""The fixes that the store's errors give, tried as they are printed."""

import re
import shutil
import subprocess

import pytest
from support.runs import Spec, build_run

from edge.analyse.document import analyse, summarise
from edge.errors import DeviceError, InputError
from edge.store.store import open_store


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(tmp_path))
    raw = build_run(Spec())
    with open_store() as store:
        store.insert(raw, summarise(analyse(raw)))
    return raw.plan


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 program")
def test_the_printed_command_salvages_a_store_with_a_damaged_index(plan, tmp_path):
    with open_store() as store:
        query = "SELECT rootpage FROM sqlite_schema WHERE name = 'runs_by_name'"
        (page,) = store.connection.execute(query).fetchone()
    with (tmp_path / "edge.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(DeviceError) as error, open_store() as store:
        store.summaries(plan.name)

    subprocess.run(re.findall(r"`(sqlite3 .*)`", str(error.value))[0], shell=True, check=True)

    with open_store() as store:
        assert [run.id for run in store.summaries(plan.name)] == [plan.id]


def test_a_mistyped_series_gets_the_nearest_name(plan):
    with open_store() as store, pytest.raises(InputError, match=f"Did you mean '{plan.name}'"):
        store.find(plan.name + "x")
