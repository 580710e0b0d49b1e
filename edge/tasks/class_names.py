"""Class names as people vary them, and the map (--classes) that merges or drops classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path

from edge.errors import InputError
from edge.parsing.yaml_file import load_yaml


def class_key(name: str) -> str:
    """A class name without what people vary: case, separators and the spelling of a number."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    if number := re.fullmatch(r"0*([0-9]+?)(\.0+)?", text):
        return number[1]
    return text[:1] + re.sub(r"[\s_-]+", "", text[1:])


def load_class_map(path: Path, data_classes: Sequence[str]) -> dict[str, list[str]]:
    """--classes: each new class with its sources, itself included unless another class lists it."""
    try:
        listed = load_yaml(path, dict[str, list[str] | None])
    except InputError as error:
        raise InputError(f"{error} A class map has lines like `tops: [shirt, dress]`.") from None
    if not listed or None in listed:
        raise InputError(f"{path} needs a name for each class, such as `tops: [shirt, dress]`.")
    known = Counter(map(class_key, data_classes))
    sources = {
        name.strip(): [part for source in given or [] for part in _split(source, known)]
        for name, given in listed.items()
    }
    # Case tells two sources apart only where it tells two of the data's classes apart.
    exact = {name for name in data_classes if known[class_key(name)] > 1}

    def identity(name: str) -> tuple[bool, str]:
        return (True, name) if name in exact else (False, class_key(name))

    owners: dict[tuple[bool, str], str] = {}
    for name, members in sources.items():
        for source in members:
            if (owner := owners.setdefault(identity(source), name)) != name:
                raise InputError(
                    f"{path}: '{source}' is under both '{owner}' and '{name}'. Keep one."
                )
    return {
        name: members if identity(name) in owners else [*members, name]
        for name, members in sources.items()
    }


def _split(source: str, known: Container[str]) -> list[str]:
    """`tops: shirt, dress` is one string to YAML, but so is the label `tabby, tabby cat`."""
    if class_key(source) in known:
        return [source.strip()]
    return [part.strip() for part in re.split("[,;]", source) if part.strip()]
