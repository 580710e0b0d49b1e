"""Decides which of a model's outputs count as each class of a labelled set."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from edge.bench.accuracy.class_names import outputs_by_name, outputs_by_source
from edge.bench.accuracy.class_orders import ClassOrder, class_orders
from edge.errors import InputError
from edge.frames.class_map import class_key
from edge.frames.labelled import LabelledSet
from edge.records.model import Model
from edge.wording import did_you_mean, some_of

Found = dict[str, set[int]]  # a name's outputs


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


class NoMatchError(InputError):
    """The model knows none of the data's classes."""


def match_classes(model: Model, data: LabelledSet) -> ClassMatch:
    return next(possible_matches(model, data))


def possible_matches(model: Model, data: LabelledSet) -> Iterator[ClassMatch]:
    """The one by label if there is one, else one for each usual order, the likeliest first."""
    names = {each for members in _members(data) for each in members}
    if found := outputs_by_name(names, model.labels or []):
        yield _match(model, data, ClassOrder(found, ""))
        return
    seen: list[ClassMatch] = []
    errors = []
    for order in [*class_orders(model, data, names)] or [ClassOrder({}, "")]:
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
    by_source = outputs_by_source(model.labels or [], model.class_sources)
    inherited = [
        set() if outputs else _union(by_source, list(map(class_key, names)))
        for outputs, names in zip(owned, members, strict=True)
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
    labels = None if model.labels else order.labels
    return ClassMatch(classes, [list(each) for each in sorted(groups)], of_data, notes, labels)


def _union(found: Found, names: Sequence[str]) -> set[int]:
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
