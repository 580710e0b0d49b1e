"""The usual ways in which training tools number the classes that a model's labels do not name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edge.bench.accuracy.class_names import WORDNET_ID, outputs_by_name
from edge.frames.class_map import class_key
from edge.frames.labelled import LabelledSet
from edge.records.model import Model
from edge.wording import some_of

_IMAGENET_CLASSES = 1000


class ClassOrder(NamedTuple):
    outputs: dict[str, set[int]]  # of each name
    note: str
    labels: list[str] | None = None  # a name for each output, where the order gives one


def class_orders(model: Model, data: LabelledSet, names: set[str]) -> Iterator[ClassOrder]:
    """The likeliest first. An order may leave some of the names without an output."""
    numbers = {name: int(key) for name in sorted(names) if _is_number(key := class_key(name))}
    folders = {int(key) for key in map(class_key, data.folders) if _is_number(key)}
    is_numbered = len(folders) == len(data.folders)
    # Names such as 0, 90 and 180 are tied to outputs only by their order.
    if numbers and (len(folders) != model.class_count or max(folders) <= model.class_count):
        for offset in _offsets(folders if is_numbered else set(), model.class_count):
            yield _by_number(numbers, offset, model.class_count)
    lists = [data.folders, data.classes]
    if is_numbered:  # the photos may cover only some of the classes
        lists += [[str(first + n) for n in range(model.class_count)] for first in (0, 1)]
    for classes in lists:
        background = int(len(classes) == model.class_count - 1 == _IMAGENET_CLASSES)
        are_ids = all(map(WORDNET_ID.fullmatch, classes))
        if len(classes) + background != model.class_count:
            continue
        # Labels that name none of the classes contradict any order, unless the classes are ids.
        if model.labels and not (are_ids or is_numbered):
            continue
        for way, order in _sortings(classes, is_numbered):
            labels = ["background"] * background + order
            note = (
                f"the outputs are taken to be the classes in {way} ({some_of(order, 3)}). "
                "If they are not, give --labels."
            )
            yield ClassOrder(outputs_by_name(names, labels), note, labels)


def _offsets(numbers: set[int], class_count: int) -> list[int]:
    likeliest = 0
    if numbers == set(range(1, class_count + 1)):
        likeliest = -1
    elif class_count == _IMAGENET_CLASSES + 1 and _IMAGENET_CLASSES not in numbers:
        likeliest = 1  # output 0 is the background, which ImageNet's numbers do not count
    return list(dict.fromkeys([likeliest, 0, 1, -1]))


def _by_number(numbers: dict[str, int], offset: int, class_count: int) -> ClassOrder:
    outputs = {name: {n + offset} for name, n in numbers.items() if 0 <= n + offset < class_count}
    name = min(numbers, key=numbers.__getitem__)
    example = f"'{name}' is output {numbers[name] + offset}"
    return ClassOrder(outputs, f"the classes are taken as output numbers, so {example}.")


def _sortings(classes: list[str], is_numbered: bool) -> list[tuple[str, list[str]]]:
    as_text = "sorted order", sorted(classes)  # as Keras and torchvision have them
    numeric = "numeric order", sorted(classes, key=_digits_as_numbers)
    return [
        *([numeric, as_text] if is_numbered else [as_text, numeric]),
        ("alphabetical order", sorted(classes, key=str.casefold)),
        ("the order given", classes),
    ]


def _digits_as_numbers(name: str) -> list[str | int]:
    parts = re.split(r"([0-9]{1,9})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _is_number(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10
