"""The ledger's file, which only grows, and its newest entries, which wait in a file in memory.

Records have one size and a checksum each, so a power cut or a bad block costs only those it hits.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from edge.config.places import places
from edge.records.board import Basis
from edge.records.energy import Entry
from edge.store.files import replace_file

_FIELDS = struct.Struct("<IqqIIIB")
_CHECKSUM_BYTES = 4
_RECORD_BYTES = _FIELDS.size + _CHECKSUM_BYTES
_BASES: tuple[Basis, ...] = ("measured", "derived", "estimated")  # stored by position


def read_ledger() -> tuple[list[Entry], int]:
    """Every entry up to this moment, oldest first, and the number of damaged records."""
    unsaved = unsaved_entries()  # first, so that none is missed if the daemon saves meanwhile
    records = list(saved_records())
    saved = [entry for entry in records if entry]
    return saved + without(unsaved, saved), len(records) - len(saved)


def saved_records() -> Iterator[Entry | None]:
    """None stands for a damaged record. It streams, to keep the daemon small."""
    with suppress(FileNotFoundError), places().ledger_file.open("rb") as file:
        while len(record := file.read(_RECORD_BYTES)) == _RECORD_BYTES:
            yield _decoded(record)


def append(entries: Iterable[Entry]) -> None:
    """All of them, durably, or none."""
    path = places().ledger_file
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        end = file.tell() - file.tell() % _RECORD_BYTES
        file.truncate(end)  # a power cut may have left part of a record
        try:
            rest = b"".join(map(_encoded, entries))
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(end)
            raise


def unsaved_entries() -> list[Entry]:
    """After a kill, some of these may have been saved too."""
    where = places()
    try:
        with where.unsaved_ledger_file.open("rb") as file:
            # Anyone can leave a file in /dev/shm.
            owners = (os.geteuid(), where.data_dir.stat().st_uid)
            is_ours = where.is_service or os.fstat(file.fileno()).st_uid in owners
            data = file.read() if is_ours else b""
    except OSError:
        return []
    records = (data[at : at + _RECORD_BYTES] for at in range(0, len(data), _RECORD_BYTES))
    return list(filter(None, map(_decoded, records)))


def keep_unsaved(entries: Iterable[Entry]) -> None:
    path = places().unsaved_ledger_file
    with suppress(OSError):  # the daemon still has them
        if data := b"".join(map(_encoded, entries)):
            replace_file(path, data, durable=False)
        else:
            path.unlink()


def without(entries: Iterable[Entry], saved: Iterable[Entry]) -> list[Entry]:
    """An entry may have grown before it was saved, so it is known by its start."""
    by_start = {(entry.session, entry.start_ms): entry for entry in entries}
    for entry in saved:
        by_start.pop((entry.session, entry.start_ms), None)
    return list(by_start.values())


def _encoded(entry: Entry) -> bytes:
    fields = _FIELDS.pack(*entry[:-1], _BASES.index(entry.basis))
    return fields + _checksum(fields)


def _decoded(record: bytes) -> Entry | None:
    fields = record[: _FIELDS.size]
    if record[_FIELDS.size :] != _checksum(fields):
        return None
    *numbers, basis = _FIELDS.unpack(fields)
    return Entry._make([*numbers, _BASES[basis]])


def _checksum(fields: bytes) -> bytes:
    return zlib.crc32(fields).to_bytes(_CHECKSUM_BYTES, "little")
