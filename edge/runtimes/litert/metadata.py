"""The labels and preprocessing in a .tflite file's metadata, and in the zip appended to it."""

import contextlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

from flatbuffers import encode, number_types, packer
from flatbuffers.table import Table

from edge.errors import InputError
from edge.parsing.labels import MAX_LABELS_MB, parse_labels, parse_structure
from edge.parsing.metadata import Metadata, ultralytics_metadata
from edge.parsing.user_file import MB
from edge.records.model import Normalization

_NORMALIZATION_OPTIONS = 1
_TENSOR_AXIS_LABELS = 2
_ULTRALYTICS_FILES = ("metadata.json", "metadata.yaml", "temp_meta.txt")


def read_metadata(path: Path, buffer: memoryview | None) -> Metadata:
    """Field numbers are those of tflite-support's metadata_schema.fbs."""
    files = _packed_files(path)
    for name in _ULTRALYTICS_FILES:
        with contextlib.suppress(InputError):
            fields = parse_structure(files.get(name, "{}"), name)
            if isinstance(fields, dict) and "task" in fields:
                return ultralytics_metadata(fields)
    found = Metadata()
    declared: dict[str, str] = {}  # file name -> locale
    root = Table(buffer, encode.Get(packer.uoffset, buffer, 0)) if buffer else None
    for subgraph in _tables(root, 3)[:1] if root else []:
        for image in _tables(subgraph, 2)[:1]:
            found.normalization = _normalization(image)
            found.bgr = False if found.normalization else None  # the schema knows no BGR
        declared = {
            _text(file, 0): _text(file, 3)
            for output in _tables(subgraph, 3)
            for file in _tables(output, 6)
            if _byte(file, 2) == _TENSOR_AXIS_LABELS
        }
    lists = {}
    for name in (*declared, *(name for name in files if "label" in name.lower())):
        with contextlib.suppress(InputError):
            lists[name] = parse_labels(files.get(name, ""), name)
    # The first list may be ids, such as /m/0c3. One with a locale holds names to show.
    if first := next(iter(lists.values()), None):
        english = (names for name, names in lists.items() if declared.get(name, "")[:2] == "en")
        found.labels = next((names for names in english if len(names) == len(first)), first)
    return found


def _normalization(image: Table) -> Normalization | None:
    for unit in _tables(image, 4):
        if _byte(unit, 0) == _NORMALIZATION_OPTIONS and (offset := _offset(unit, 1)):
            options = Table(unit.Bytes, unit.Indirect(unit.Pos + offset))
            mean, std = (tuple((_floats(options, field) * 3)[:3]) for field in (0, 1))
            if mean and std and all(value > 0 for value in std):
                return Normalization(mean, std)
    return None


# LiteRT ships no classes for the metadata's schema, so its few fields are read by number.
def _offset(table: Table, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _cells(table: Table, field: int) -> range:
    """The positions of a vector's four-byte items."""
    if not (offset := _offset(table, field)):
        return range(0)
    return range(table.Vector(offset), table.Vector(offset) + 4 * table.VectorLen(offset), 4)


def _tables(table: Table, field: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(cell)) for cell in _cells(table, field)]


def _floats(table: Table, field: int) -> list[Any]:
    return [table.Get(number_types.Float32Flags, cell) for cell in _cells(table, field)]


def _byte(table: Table, field: int) -> int:
    return int(table.GetSlot(4 + 2 * field, 0, number_types.Uint8Flags))


def _text(table: Table, field: int) -> str:
    offset = _offset(table, field)
    return str(table.String(table.Pos + offset), errors="replace") if offset else ""


def _packed_files(path: Path) -> dict[str, str]:
    """The text files in the zip archive that is appended to the model."""
    files = {}
    unreadable = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)
    with contextlib.suppress(*unreadable), zipfile.ZipFile(path) as archive:
        budget = MAX_LABELS_MB * MB
        for member in archive.infolist():
            if member.file_size <= budget:
                budget -= member.file_size
                with io.TextIOWrapper(archive.open(member), "utf-8-sig", "replace") as file:
                    files[member.filename] = file.read(member.file_size)
    return files
