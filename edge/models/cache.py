"""Remembers what was read from a model's files, since their parsers take longer than a load.

An entry counts only while the same search finds the same files, each with the same inode, size
and change time. No program can set the last of those. The code that read them counts among them.
"""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.config.bundle import BUNDLE_FILE
from edge.config.model_files import label_files, models_under, preprocessing_files
from edge.config.suite import Options, located
from edge.config.targets import Request, bundle_folders, find_suite, is_suite
from edge.errors import EdgeError
from edge.records.model import Model
from edge.runtimes import RUNTIMES

MAX_ENTRIES = 64
# A file that changed this recently could change again and keep its times: FAT's step by 2 s.
SETTLED_S = 2.0

_PACKAGE = Path(__file__).parents[1]
_READERS = ("config", "models", "parsing", "records", "runtimes", "tasks")
_MISSES = (OSError, EdgeError, ValueError, RuntimeError, msgspec.MsgspecError)


class _Stamp(NamedTuple):
    path: str
    identity: tuple[int, ...]  # empty for a file that is absent
    changed_ns: int


class _Entry(msgspec.Struct, frozen=True):
    key: str
    families: list[str]  # of each model file, as its labels were looked for
    weights: list[str]
    stamps: list[_Stamp]
    model: Model
    notes: list[str]


class ModelCache:
    """Whatever goes wrong here is a miss."""

    def __init__(self, target: str, flags: Options) -> None:
        self._target = target
        self._flags = flags

    def recall(self) -> tuple[Model, list[str]] | None:
        with suppress(*_MISSES):
            paths = self._model_paths()
            key = self._key(paths)
            entry = msgspec.json.decode(_entry_file(key).read_bytes(), type=_Entry)
            stamps = self._stamps(paths, entry.families, entry.weights)
            if (entry.key, entry.stamps) == (key, stamps):
                return entry.model, entry.notes
        return None

    def keep(
        self, model: Model, notes: list[str], request: Request, read: list[Model], began_ns: int
    ) -> None:
        """`read` are the request's models, whose reading began at `began_ns` on the wall clock."""
        with suppress(*_MISSES):
            paths = self._model_paths()
            # A file that was passed over has no record of its weights.
            family_of = {file.path: file.family for file in request.files}
            if not family_of.keys() <= set(paths) or len(read) != len(family_of):
                return
            used = [
                (file.role, os.fspath(Path(each.file).parent / file.path))
                for each in read
                for file in each.artifact
            ]
            families = [family_of.get(path, path.stem) for path in paths]
            weights = [path for role, path in used if role == "weights"]
            stamps = self._stamps(paths, families, weights)
            newest_ns = max(stamp.changed_ns for stamp in stamps)
            if newest_ns > min(began_ns, time.time_ns()) - SETTLED_S * 1e9:
                return
            if {path for _, path in used} <= {stamp.path for stamp in stamps if stamp.identity}:
                _save(_Entry(self._key(paths), families, weights, stamps, model, notes))

    def _model_paths(self) -> list[Path]:
        """Empty for a suite, whose options are its own."""
        if self._flags.labels and not self._flags.labels.is_file():
            return []
        path = located(self._target, Path())
        if not path.exists():
            named = None if find_suite(self._target) else bundle_folders().get(self._target)
            return list(models_under(named)) if named else []
        if path.is_dir():
            return list(models_under(path.resolve()))
        return [] if is_suite(path) else [path.parent.resolve() / path.name]

    def _key(self, paths: list[Path]) -> str:
        return ascii(
            (self._target, paths, self._flags, [it.has_fp16() for it in RUNTIMES.values()])
        )

    def _stamps(self, paths: list[Path], families: list[str], weights: list[str]) -> list[_Stamp]:
        files: list[Path | str] = [*weights, *filter(None, [self._flags.labels]), *_source_files()]
        for path, family in zip(paths, families, strict=True):
            files += [path, path.parent / BUNDLE_FILE, *preprocessing_files(path)]
            files += chain(*label_files(path, family))
        return [_stamp(os.fspath(file)) for file in files]


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return _Stamp(path, (), 0)
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    return _Stamp(path, identity, status.st_ctime_ns)


def _source_files() -> Iterator[str]:
    for package in _READERS:
        for folder, below, names in os.walk(_PACKAGE / package):
            below[:] = sorted(set(below) - {"__pycache__"})
            yield from (f"{folder}/{name}" for name in sorted(names))


def _entry_file(key: str) -> Path:
    """Never in the service's folder, where another user could plant an entry."""
    if home := os.environ.get("EDGE_HOME"):
        folder = Path(home, "cache")
    else:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edge")
    return folder / f"model-{zlib.crc32(key.encode()):08x}.json"


def _save(entry: _Entry) -> None:
    """An entry that is cut short does not decode, so it is written in place."""
    file = _entry_file(entry.key)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    with file.open("xb") as new:
        new.write(msgspec.json.encode(entry))
    entries = sorted(file.parent.glob("model-*.json"), key=os.path.getmtime)
    for old in entries[:-MAX_ENTRIES]:
        old.unlink()
