"""Decides which of a model's outputs count as each class of a labelled set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from edge.errors import InputError
from edge.frames.class_map import class_key
from edge.frames.labelled import LabelledSet
from edge.measure.accuracy.class_names import WORDNET_ID, outputs_by_name, outputs_by_source
from edge.records.model import Model
from edge.wording import did_you_mean, some_of

_IMAGENET_CLASSES = 1000

Found = dict[str, set[int]]  # a name's outputs


class ClassMatch(Struct, frozen=True):
    classes: list[str]  # those that are scored, in the model's order
    outputs: list[list[int]]  # what each of them owns
    of_data: list[int]  # for each of the data's classes, an index into classes
    notes: list[str]  # each follows the names of the models that it concerns


class NoMatchError(InputError):
    """The model knows none of the data's classes."""


def match_classes(model: Model, data: LabelledSet) -> ClassMatch:
    members = {name: data.sources.get(name, [name]) for name in data.classes}
    found, notes = _find(model, data, {each for names in members.values() for each in names})
    owned = [_union(found, names) for names in members.values()]
    by_source = outputs_by_source(model.labels or [], model.class_sources)
    inherited = [
        set() if outputs else _union(by_source, list(map(class_key, names)))
        for outputs, names in zip(owned, members.values(), strict=True)
    ]
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, (own, other) in enumerate(zip(owned, inherited, strict=True)):
        groups[tuple(sorted(own | other))].append(index)
    if () in groups:
        raise _mismatch(model, data, [data.classes[index] for index in groups[()]])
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
    return ClassMatch(classes, [list(outputs) for outputs in sorted(groups)], of_data, notes)


def _union(found: Found, names: Sequence[str]) -> set[int]:
    return set[int]().union(*(found.get(name, ()) for name in names))


def _find(model: Model, data: LabelledSet, names: set[str]) -> tuple[Found, list[str]]:
    """By label; failing that by number; failing that by sorted order. The last two get a note."""
    if found := outputs_by_name(names, model.labels or []):
        return found, []
    if found := _by_number(model, data.folders, names):
        name = min(found, key=lambda name: min(found[name]))
        example = f"'{name}' is output {min(found[name])}"
        return found, [f"the classes are taken as output numbers, so {example}."]
    for order in (data.folders, sorted(data.classes)):
        are_wordnet_ids = all(map(WORDNET_ID.fullmatch, order))
        background = int(len(order) == model.class_count - 1 == _IMAGENET_CLASSES)
        if len(order) + background == model.class_count and (are_wordnet_ids or not model.labels):
            note = (
                "the outputs are taken to be the classes in sorted order "
                f"({some_of(order, 3)}). If they are not, give --labels."
            )
            return outputs_by_name(names, [""] * background + order), [note]
    return {}, []


def _by_number(model: Model, folders: Sequence[str], names: set[str]) -> Found:
    keys = [class_key(folder) for folder in folders]
    if not all(map(_is_number, keys)):
        keys = []
    numbers = set(map(int, keys))
    shift = 0
    if numbers == set(range(1, model.class_count + 1)):
        shift = -1
    elif len(numbers) == model.class_count and max(numbers) >= model.class_count:
        return {}  # names such as 10, 20 and 50, which only their order ties to outputs
    elif model.class_count == _IMAGENET_CLASSES + 1 and 0 in numbers:
        shift = 1  # output 0 is the background, of which there are no photos
    outputs = {name: int(key) + shift for name in names if _is_number(key := class_key(name))}
    return {name: {output} for name, output in outputs.items() if 0 <= output < model.class_count}


def _is_number(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10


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


def _mismatch(model: Model, data: LabelledSet, missing: list[str]) -> InputError:
    file = Path(model.file).name
    error = NoMatchError if len(missing) == len(data.classes) else InputError
    if not model.labels:
        return error(
            f"{file} has no labels, and its {model.class_count:,} outputs cannot be paired with "
            f"the data's {len(data.classes):,} classes ({some_of(data.classes)}). "
            "Give --labels FILE, with a name for each output."
        )
    labels = [label.partition(",")[0] for label in model.labels]  # without their synonyms
    hint = did_you_mean(missing[0], labels) if len(missing) == 1 else ""
    return error(
        f"{file} has no label for {len(missing):,} of the data's {len(data.classes):,} classes: "
        f"{some_of(missing)}.{hint} Its labels are {some_of(labels)}. Rename those classes, "
        "or give --classes a YAML file with a line for each class to keep, such as "
        f"`LABEL: [{missing[0]}]`."
    )
