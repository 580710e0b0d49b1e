"""Waits for what another process is doing, without guessing how long it takes."""

import json
import sqlite3
import time
from contextlib import closing, suppress

import psutil


def until(condition, limit_s=120):
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
    return result


def query_store(edge, query):
    uri = f"file:{edge.home / 'edge.sqlite'}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute(query).fetchall()


def stored_windows(edge):
    with suppress(sqlite3.OperationalError):
        return query_store(edge, "SELECT count(*) FROM windows")[0][0]
    return 0


def live_state(edge):
    with suppress(FileNotFoundError):
        return json.loads((edge.home / "run" / "live.json").read_text())
    return None


def descendants(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def busy_workers(process):
    """The descendants that have no children and are using CPU."""
    family = descendants(process)
    with suppress(psutil.NoSuchProcess):
        parents = {each.ppid() for each in family}
        leaves = {each: sum(each.cpu_times()[:2]) for each in family if each.pid not in parents}
        time.sleep(0.05)
        return [each for each, used_s in leaves.items() if sum(each.cpu_times()[:2]) > used_s]
    return []


def activity(edge):
    return (live_state(edge) or {}).get("activity") or {}


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
