"""The store's tables. Blobs are MessagePack of the types in edge.records."""

VERSION = 1

# `seq` orders runs, because a Pi's wall clock can jump. `summary` is derived from the raw rows.
TABLES = """
CREATE TABLE IF NOT EXISTS runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    hostname TEXT NOT NULL,
    serial TEXT,
    started TEXT NOT NULL,
    origin TEXT NOT NULL,
    scheduled INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    status TEXT NOT NULL,
    summary BLOB,
    plan BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS runs_by_name ON runs (name, seq);
CREATE TABLE IF NOT EXISTS windows (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS windows_by_run ON windows (run);
CREATE TABLE IF NOT EXISTS evaluations (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS evaluations_by_run ON evaluations (run);
CREATE TABLE IF NOT EXISTS baselines (run TEXT PRIMARY KEY REFERENCES runs (id));
"""
