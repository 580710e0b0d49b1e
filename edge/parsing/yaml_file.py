"""YAML in, checked values out. The parser is slow to import, so it waits for the first file."""

from pathlib import Path
from typing import TypeVar

import msgspec

from edge.errors import InputError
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

    values = Reader(Path(path), as_text=False).read(record)
    try:
        return msgspec.convert({} if values is None else values, record, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`$.", "`").replace("`object", "`keys with values")
        raise InputError(f"{path}: {reason}") from None


def key_name(key: str) -> str:
    """A key as the records spell it: `--Frame-size` is `frame_size`."""
    return "_".join(key.lower().replace("-", " ").split())
