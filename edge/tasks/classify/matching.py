"""Decides which of a model's outputs count as each class of a labelled set.

A class is found among the labels by name. Failing that, training tools' usual orders are tried.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from edge.errors import InputError
from edge.records.model import Model
from edge.tasks.class_names import class_key
from edge.tasks.classify.labelled import LabelledSet
from edge.wording import some_of

Outputs = dict[str, set[int]]  # for each class name, the outputs that count as it
_WORDNET_ID = re.compile(r"n[0-9]{8}")

_LEADING_ID = re.compile(rf"({_WORDNET_ID.pattern}|[0-9]+)[\s,:._-]+(\S.*)")
_BRACKETED = re.compile(r"([^()]+)\(([^()]+)\)")
_IMAGENET_CLASSES = 1000


class ClassMatch(Struct, frozen=True):
    classes: list[str]  # those that are scored, in the model's order
    outputs: list[list[int]]  # what each of them owns
    of_data: list[int]  # for each of the data's classes, an index into classes
    notes: list[str]  # each follows the names of the models that it concerns
    labels: list[str] | None = None  # those that its order gives a model that has none

    def is_like(self, other: "ClassMatch") -> bool:
        """Whether both give each of the data's classes the same outputs."""
        pairs = zip(self.of_data, other.of_data, strict=True)
        return all(self.outputs[mine] == other.outputs[theirs] for mine, theirs in pairs)


class ClassOrder(NamedTuple):
    outputs: Outputs
    note: str
    labels: list[str] | None = None  # a name for each output, where the order gives one


class NoMatchError(InputError):
    """The model knows none of the data's classes."""


def match_classes(model: Model, data: LabelledSet) -> ClassMatch:
    return next(possible_matches(model, data))


def possible_matches(model: Model, data: LabelledSet) -> Iterator[ClassMatch]:
    """The one by label if there is one, else one for each usual order, the likeliest first."""
    names = {each for members in _members(data) for each in members}
    if found := _outputs_by_name(names, model.labels or []):
        yield _match(model, data, ClassOrder(found, ""))
        return
    seen: list[ClassMatch] = []
    errors = []
    for order in [*_class_orders(model, data, names)] or [ClassOrder({}, "")]:
        try:
            match = _match(model, data, order)
        except InputError as error:
            errors.append(error)
            continue
        if not any(map(match.is_like, seen)):
            seen.append(match)
            yield match
    if not seen:
        raise errors[0]


def _members(data: LabelledSet) -> list[list[str]]:
    return [data.sources.get(name, [name]) for name in data.classes]


def _match(model: Model, data: LabelledSet, order: ClassOrder) -> ClassMatch:
    members, notes = _members(data), [order.note] if order.note else []
    owned = [_union(order.outputs, names) for names in members]
    by_source = _outputs_by_source(model.labels or [], model.class_sources)
    inherited = [
        set() if outputs else _union(by_source, list(map(class_key, names)))
        for outputs, names in zip(owned, members, strict=True)
    ]
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, (own, other) in enumerate(zip(owned, inherited, strict=True)):
        groups[tuple(sorted(own | other))].append(index)
    if () in groups:
        missing = [data.classes[index] for index in groups[()]]
        raise _mismatch(model, data, missing, set[int]().union(*groups))
    _check_disjoint(model, data, groups)

    classes, of_data, renamed = [], [0] * len(data.classes), []
    for position, (outputs, indices) in enumerate(sorted(groups.items())):
        names = [data.classes[index] for index in indices]
        as_label = len(names) > 1 or (inherited[indices[0]] and not data.sources)
        classes.append(model.labels[outputs[0]] if as_label and model.labels else names[0])
        if set(map(class_key, names)) != {class_key(classes[-1])}:
            renamed.append(f"{' + '.join(names)} as {classes[-1]}")
        for index in indices:
            of_data[index] = position
    if renamed:
        notes.append(f"scored on the model's own classes, with {some_of(renamed)}.")
    labels = None if model.labels else order.labels
    return ClassMatch(classes, [list(each) for each in sorted(groups)], of_data, notes, labels)


def _union(found: Outputs, names: Sequence[str]) -> set[int]:
    return set[int]().union(*(found.get(name, ()) for name in names))


def _check_disjoint(
    model: Model, data: LabelledSet, groups: dict[tuple[int, ...], list[int]]
) -> None:
    output, count = Counter(output for outputs in groups for output in outputs).most_common(1)[0]
    if count > 1:
        rivals = [data.classes[groups[outputs][0]] for outputs in groups if output in outputs]
        label = model.labels[output] if model.labels else output
        raise InputError(
            f"the classes {some_of(rivals)} all match the output '{label}' of "
            f"{Path(model.file).name}. Give that output to one of them with --classes."
        )


def _mismatch(model: Model, data: LabelledSet, missing: list[str], taken: set[int]) -> InputError:
    file = Path(model.file).name
    error = NoMatchError if len(missing) == len(data.classes) else InputError
    if not model.labels:
        return error(
            f"{file} has no labels, and its {model.class_count:,} outputs cannot be paired with "
            f"the data's classes ({some_of(data.classes)}). "
            "Give --labels FILE, with a name for each output."
        )
    # Without their synonyms, and only those that no class has taken.
    spare = [label.partition(",")[0] for at, label in enumerate(model.labels) if at not in taken]
    by_key = {class_key(label): label for label in spare}
    close = get_close_matches(class_key(missing[0]), by_key, n=1)
    hint = f" Did you mean '{by_key[close[0]]}'?" if close and len(missing) == 1 else ""
    left = f" Its {'other ' if taken else ''}labels are {some_of(spare)}." if spare else ""
    return error(
        f"{file} has no label for {len(missing):,} of the data's {len(data.classes):,} classes: "
        f"{some_of(missing)}.{hint}{left} Rename those classes. Or give --classes a YAML file "
        f"with lines such as `LABEL: [{missing[0]}]`, and `NAME:` for each other class, "
        "since it leaves out those that it does not list."
    )


def _outputs_by_name(names: Iterable[str], labels: Sequence[str]) -> Outputs:
    """The outputs of each name that has any. A closer match takes an output from a looser one."""
    exact = _index([label] for label in labels)
    spelling = _index([class_key(label)] for label in labels)
    aliases = _index(_label_aliases(label) for label in labels)
    found: Outputs = {}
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


def _outputs_by_source(labels: Sequence[str], class_sources: Mapping[str, list[str]]) -> Outputs:
    """For the key of each data class that a bundle was trained on, the output it went into."""
    return _index(map(class_key, class_sources.get(label, [])) for label in labels)


def _index(keys_by_output: Iterable[Iterable[str]]) -> Outputs:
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
        parts += [label, *_WORDNET_ID.findall(numbered[1])]
    if bracketed := _BRACKETED.fullmatch(label):
        parts += bracketed.groups()
    return {class_key(part) for part in parts + label.split(",")} - {""}


def _name_aliases(name: str) -> list[str]:
    """`n02085620-Chihuahua` and `001.Black_footed_Albatross` carry a name after an id."""
    parts = []
    if numbered := _LEADING_ID.fullmatch(name):
        name = numbered[2]
        parts += [*_WORDNET_ID.findall(numbered[1]), name]
    return [class_key(part) for part in [*parts, name.split(",")[0]]]


def _class_orders(model: Model, data: LabelledSet, names: set[str]) -> Iterator[ClassOrder]:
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
        are_ids = all(map(_WORDNET_ID.fullmatch, classes))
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
            yield ClassOrder(_outputs_by_name(names, labels), note, labels)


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
