"""The run document, and a fleet's."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from edge.records.fleet import Fleet
from edge.records.results import Document, Summary


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    # A command's row is the same figures under a model's names.
    return _as_json(replace(document, results=[]) if document.commands else document)


def render_fleet(fleet: Fleet) -> str:
    return _as_json(fleet)


def _as_json(record: object) -> str:
    return msgspec.json.encode(record).decode() + "\n"
