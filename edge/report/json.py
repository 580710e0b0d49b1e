"""The run document, and a fleet's."""

from collections.abc import Sequence

import msgspec

from edge.records.fleet import Fleet
from edge.records.results import Document, Summary


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return _as_json(document)


def render_fleet(fleet: Fleet) -> str:
    return _as_json(fleet)


def _as_json(record: object) -> str:
    return msgspec.json.encode(record).decode() + "\n"
