"""The SQLite file: its tables, how it is opened safely, and what can go wrong with it."""

import os
import shlex
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from edge.config.places import Places
from edge.errors import DeviceError

T = TypeVar("T")

_BUSY_TIMEOUT_S = 30
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

SCHEMA_VERSION = 1

# Blobs are MessagePack of the types in edge.records. `seq` orders runs, because a Pi's wall clock
# can jump. `summary` is derived from the raw rows.
SCHEMA = """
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


class DamagedRecordError(Exception):
    """A stored blob does not decode."""


@contextmanager
def connect(places: Places, write: bool) -> Iterator[sqlite3.Connection]:
    path = places.store_file
    _check_access(places, write)
    try:
        with closing(_open_writer(path) if write else _open_reader(path)) as connection:
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES:
            raise DeviceError(_describe_damage(path, error, set_aside=write)) from error
        raise DeviceError(
            f"cannot use the store {path} ({error}). Check that its disk has room and is not "
            "read-only (`edge doctor`). What was stored before is kept."
        ) from error
    except DamagedRecordError as error:
        raise DeviceError(
            f"a record in the store {path} is damaged ({error}). Other runs are not affected. "
            "Check the SD card."
        ) from error


def decode(blob: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(blob, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedRecordError(error) from error


def _check_access(places: Places, write: bool) -> None:
    if write:
        with suppress(OSError):
            places.data_dir.mkdir(parents=True, exist_ok=True)
    elif not os.path.lexists(places.data_dir):
        return
    mode = os.R_OK | (os.W_OK if write else 0)
    if os.access(places.data_dir, mode | os.X_OK) and (
        not places.store_file.exists() or os.access(places.store_file, mode)
    ):
        return
    if places.data_dir.is_dir() and os.statvfs(places.data_dir).f_flag & os.ST_RDONLY:
        fix = "Its disk is read-only. Remount it, or set EDGE_HOME to a folder on another disk."
    elif places.is_service:
        fix = "Join the service's group with `sudo usermod -aG edge $USER`, then log in again."
    else:
        fix = "Fix the folder's permissions, or set EDGE_HOME to another folder."
    raise DeviceError(f"cannot {'write' if write else 'read'} the store {places.store_file}. {fix}")


def _create(path: Path) -> None:
    # SQLite would create it 0644 whatever the umask, and shut out the rest of the group.
    with suppress(FileExistsError), path.open("xb") as file:
        os.fchmod(file.fileno(), 0o660)


def _open_writer(path: Path) -> sqlite3.Connection:
    _create(path)
    connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S)
    if _version(connection, path) == 0:
        # WAL, so that a reader who is stopped mid-query never blocks a run.
        connection.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
            f"BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
        )
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;")
    return connection


def _open_reader(path: Path) -> sqlite3.Connection:
    if path.exists():
        # Reading a WAL store creates two files beside it, unless SQLite is told it cannot change.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        uri = f"{path.as_uri()}?mode=ro&immutable={int(frozen)}"
        connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_S)
        if _version(connection, path):
            return connection
        connection.close()
    empty = sqlite3.connect(":memory:")
    empty.executescript(SCHEMA)
    return empty


def _version(connection: sqlite3.Connection, path: Path) -> int:
    try:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            raise DeviceError(
                f"the store {path} has format {version}, and this edge-profiler reads up to "
                f"{SCHEMA_VERSION}. Upgrade edge-profiler. The store was not touched."
            )
    except BaseException:
        connection.close()
        raise
    return version


def _describe_damage(path: Path, error: sqlite3.Error, set_aside: bool) -> str:
    message = f"the store {path} is damaged ({error})."
    if not set_aside:
        return f"{message} The next `edge run` keeps it aside and starts a new one."
    folder = Path(tempfile.mkdtemp(dir=path.parent, prefix="damaged-"))
    folder.chmod(0o2770)
    for part in path.parent.glob(f"{path.name}*"):
        part.rename(folder / part.name)
    _create(path)
    return (
        f"{message} It is kept in {folder}. Run again to start a new store. To keep the runs that "
        f"can still be read, first run `{salvage_command(folder / path.name, path)}`."
    )


def salvage_command(damaged: Path, new: Path) -> str:
    """Not `.recover`, which fails in Bookworm's sqlite3. A dump that met damage rolls back."""
    source, target = shlex.quote(str(damaged)), shlex.quote(str(new))
    return f"sqlite3 {source} .dump | sed 's/^ROLLBACK;/COMMIT;/' | sqlite3 {target}"
