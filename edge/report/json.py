"""The run document."""

from collections.abc import Sequence

import msgspec

from edge.records.results import Document, Summary


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return as_json(document)


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode() + "\n"
