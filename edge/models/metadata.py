"""The labels and preprocessing that exporters write into a model file."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from edge.config.user_file import read_bounded
from edge.errors import InputError
from edge.models.conventions import CONVENTIONS
from edge.models.labels import MAX_LABELS_MB, labels_in, parse_structure
from edge.runtimes.graph import Metadata


def read_structure(path: Path) -> object:
    """The JSON or YAML that an exporter wrote beside a model."""
    text = read_bounded(path, MAX_LABELS_MB).decode("utf-8-sig", "replace")
    return parse_structure(text, str(path))


def ultralytics_metadata(fields: Mapping[str, object]) -> Metadata:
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
