"""The labels and preprocessing that exporters write into a model file."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from edge.config.user_file import MB
from edge.errors import InputError
from edge.models.conventions import CONVENTIONS
from edge.models.flatbuffer import BYTE, FLOAT32, Table
from edge.models.graph import Metadata
from edge.models.labels import MAX_LABELS_MB, labels_in, parse_labels, parse_structure
from edge.records.model import Normalization

_NORMALIZATION_OPTIONS = 1
_TENSOR_AXIS_LABELS = 2
_ULTRALYTICS_FILES = ("metadata.json", "metadata.yaml", "temp_meta.txt")
_WINDOWS_RANGES = {
    "nominalrange_0_255": "raw",
    "normalized_0_1": "unit",
    "normalized_1_1": "signed",
}


def onnx_metadata(path: Path, properties: Mapping[str, str]) -> Metadata:
    if "ultralytics" in (properties.get("author", "") + properties.get("description", "")).lower():
        return _ultralytics(properties)
    found = Metadata()
    for key in ("names", "labels", "classes", "class_names", "id2label", "character"):
        if key in properties and found.labels is None:
            with contextlib.suppress(InputError):
                found.labels = parse_labels(properties[key], str(path))
    if name := _WINDOWS_RANGES.get(properties.get("Image.NominalPixelRange", "").lower()):
        found.normalization = CONVENTIONS[name]
    if pixel_format := properties.get("Image.BitmapPixelFormat"):
        found.bgr = pixel_format.lower().startswith("bgr")
    return found


def tflite_metadata(path: Path, buffer: memoryview | None) -> Metadata:
    """Field numbers are those of tflite-support's metadata_schema.fbs."""
    files = _packed_files(path)
    for name in _ULTRALYTICS_FILES:
        with contextlib.suppress(InputError):
            fields = parse_structure(files.get(name, "{}"), name)
            if isinstance(fields, dict) and "task" in fields:
                return _ultralytics(fields)
    found = Metadata()
    declared: list[str] = []
    for subgraph in Table(buffer).tables(3)[:1] if buffer else []:
        for image in subgraph.tables(2)[:1]:
            found.normalization = _normalization(image)
            found.bgr = False if found.normalization else None  # the schema knows no BGR
        declared = [
            file.text(0)
            for output in subgraph.tables(3)
            for file in output.tables(6)
            if file.number(2, BYTE) == _TENSOR_AXIS_LABELS
        ]
    for name in (*declared, *(name for name in files if "label" in name.lower())):
        with contextlib.suppress(InputError):
            found.labels = found.labels or parse_labels(files.get(name, ""), name)
    return found


def _normalization(image: Table) -> Normalization | None:
    for unit in image.tables(4):
        if unit.number(0, BYTE) == _NORMALIZATION_OPTIONS and (options := unit.table(1)):
            mean, std = (tuple((options.numbers(field, FLOAT32) * 3)[:3]) for field in (0, 1))
            if mean and std and all(value > 0 for value in std):
                return Normalization(mean, std)
    return None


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


def _ultralytics(fields: Mapping[str, object]) -> Metadata:
    """Its classifiers take a centre crop on 0-1. ONNX holds each field as text."""

    def field(key: str) -> object:
        value = fields.get(key)
        return parse_structure(value, key) if isinstance(value, str) else value

    task = fields.get("task")
    found = Metadata(
        normalization=CONVENTIONS["unit"],
        bgr=False,
        resize="crop",
        task=str(task) if task else None,
    )
    with contextlib.suppress(InputError):
        found.labels = labels_in(field("names"), "names")
        size = field("imgsz")
        if isinstance(size, list) and size and all(isinstance(n, int) and n > 0 for n in size):
            found.size = (size[-1], size[0])
    return found
