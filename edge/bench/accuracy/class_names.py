"""Finds a data set's class names among a model's labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from edge.frames.class_map import class_key

WORDNET_ID = re.compile(r"n[0-9]{8}")

_LEADING_ID = re.compile(rf"({WORDNET_ID.pattern}|[0-9]+)[\s,:._-]+(\S.*)")
_BRACKETED = re.compile(r"([^()]+)\(([^()]+)\)")


def outputs_by_name(names: Iterable[str], labels: Sequence[str]) -> dict[str, set[int]]:
    """The outputs of each name that has any. A closer match takes an output from a looser one."""
    exact = _index([label] for label in labels)
    spelling = _index([class_key(label)] for label in labels)
    aliases = _index(_label_aliases(label) for label in labels)
    found: dict[str, set[int]] = {}
    names = list(names)
    for table, keys_of in (
        (exact, lambda name: [name]),
        (spelling, lambda name: [class_key(name)]),
        (aliases, lambda name: [class_key(name)]),
        (aliases, _name_aliases),
    ):
        taken = set[int]().union(*found.values())
        for name in names:
            outputs = next((table[key] for key in keys_of(name) if key in table), None)
            if outputs and name not in found:
                found[name] = outputs - taken or outputs
    return found


def outputs_by_source(
    labels: Sequence[str], class_sources: Mapping[str, list[str]]
) -> dict[str, set[int]]:
    """For the key of each data class that a bundle was trained on, the output it went into."""
    return _index(map(class_key, class_sources.get(label, [])) for label in labels)


def _index(keys_by_output: Iterable[Iterable[str]]) -> dict[str, set[int]]:
    table = defaultdict(set)
    for output, keys in enumerate(keys_by_output):
        for key in keys:
            table[key].add(output)
    return dict(table)


def _label_aliases(label: str) -> set[str]:
    """`n02123045 tabby, tabby cat` and `Ara macao (Scarlet Macaw)` answer to each part."""
    parts = [label]
    if numbered := _LEADING_ID.fullmatch(label):
        label = numbered[2]
        parts += [label, *WORDNET_ID.findall(numbered[1])]
    if bracketed := _BRACKETED.fullmatch(label):
        parts += bracketed.groups()
    return {class_key(part) for part in parts + label.split(",")} - {""}


def _name_aliases(name: str) -> list[str]:
    """`n02085620-Chihuahua` and `001.Black_footed_Albatross` carry a name after an id."""
    parts = []
    if numbered := _LEADING_ID.fullmatch(name):
        name = numbered[2]
        parts += [*WORDNET_ID.findall(numbered[1]), name]
    return [class_key(part) for part in [*parts, name.split(",")[0]]]
