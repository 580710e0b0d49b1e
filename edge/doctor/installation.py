"""What this user may reach, and whether results can be kept."""

import grp
import os
import shlex
import shutil
from pathlib import Path

from edge.board.firmware import MAILBOX_DEVICES
from edge.config.places import places
from edge.doctor.finding import Finding
from edge.errors import DeviceError
from edge.store.store import open_store

_LEAST_FREE_MB = 50
_AMPLE_FREE_MB = 500
_DEVICE_PATTERNS = ("dev/i2c-*", "dev/video*", "dev/media*", "dev/dma_heap/*")


def groups() -> Finding:
    paths = [path for pattern in _DEVICE_PATTERNS for path in Path("/").glob(pattern)]
    paths += [*map(Path, MAILBOX_DEVICES), places().data_dir]
    missing = ",".join(sorted(set(filter(None, map(_group_needed_for, paths)))))
    if not missing:
        return Finding("groups", "ok", "none is missing")
    detail = f"this login is not in {missing}: run this, then log in again"
    return Finding("groups", "warn", detail, f"sudo usermod -aG {missing} $USER")


def disk() -> Finding:
    folder = places().data_dir
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    free_mb = shutil.disk_usage(existing).free / 1e6
    detail = f"{free_mb / 1000:.2f} GB free"
    if free_mb >= _AMPLE_FREE_MB:
        return Finding("disk", "ok", detail)
    fix = f"sudo apt-get clean; du -sh {shlex.quote(str(folder))}/*"
    return Finding("disk", "fail" if free_mb < _LEAST_FREE_MB else "warn", f"only {detail}", fix)


def store() -> Finding:
    path = places().store_file
    try:
        # As a reader first, since a writer would move a damaged store aside.
        with open_store(write=False) as opened:
            verdict = opened.connection.execute("PRAGMA quick_check(1)").fetchone()[0]
        if verdict != "ok":
            command = f"sqlite3 {shlex.quote(str(path))} .recover"
            return Finding("store", "fail", f"{path} is damaged: salvage it", command)
        with open_store():
            return Finding("store", "ok", str(path))
    except DeviceError as error:
        return Finding("store", "fail", str(error))


def _group_needed_for(path: Path) -> str | None:
    """The group that would open a file which is closed to us."""
    if not os.access(path, os.F_OK) or os.access(path, os.R_OK | os.W_OK):
        return None
    owner = path.stat().st_gid
    if owner in (0, os.getegid(), *os.getgroups()):
        return None
    try:
        return grp.getgrgid(owner).gr_name
    except KeyError:
        return None
