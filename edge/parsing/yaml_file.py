"""YAML in, checked values out. The parser is slow to import, so it waits for the first file."""

from pathlib import Path
from typing import TypeVar, cast

import msgspec

from edge.wording import storable

T = TypeVar("T")


def read_yaml(path: Path, as_text: bool = False) -> object:
    """The file's plain values. With `as_text`, `no` and `007` stay the words that were typed."""
    from edge.parsing.yaml_reader import Reader

    return Reader(Path(path), as_text).read()


def parse_yaml(text: str, source: str) -> object:
    """YAML that is not a file of its own. `no` and `007` stay the words that were typed."""
    from edge.parsing.yaml_reader import Reader

    return Reader(Path(source), as_text=True).parse(storable(text))


def load_yaml(path: Path, record: type[T]) -> T:
    """The file as a `record`. Where a field wants text, it gets the text as it was typed.

    A record may have `in_place_of(word)`, the advice for a lone word where its keys belong.
    """
    from edge.parsing.yaml_reader import Reader

    return cast(T, Reader(Path(path), as_text=False).read(record))


def as_yaml(record: msgspec.Struct) -> bytes:
    import yaml

    values = msgspec.json.decode(msgspec.json.encode(record))
    text = yaml.safe_dump(
        values, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )
    return text.encode()


def key_name(key: str) -> str:
    """A key as the records spell it: `--Frame-size` is `frame_size`."""
    return "_".join(key.lower().replace("-", " ").split())
