"""Which of a detector's classes stand for those of a labelled set."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.errors import InputError
from edge.records.model import Model
from edge.tasks.class_names import class_key, load_class_map
from edge.tasks.detect.coco_classes import GAP, coco_labels
from edge.tasks.detect.readings import readings
from edge.tasks.detect.sets.box_set import BoxSet
from edge.wording import did_you_mean, some_of

NO_CLASS = -1

# Darknet and Pascal VOC spell some of COCO's classes in their own way.
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdryer": "hairdrier",
}
_SSD_CLASSES = 90  # on COCO
_PLACEHOLDER = re.compile(r"(class)?\d+|item")  # what exporters write for want of a name


class ClassMap(Struct, frozen=True, kw_only=True):
    classes: list[str]  # those that are scored
    of_data: list[int]  # for each of the set's classes: an index into `classes`, or NO_CLASS
    of_output: list[int]  # the same, for each of the model's
    class_count: int = 0  # the model's, which may depend on the family that it is read as
    labels: list[str] | None = None  # the model's, where they are a guess for the photos to confirm
    order: str = ""  # that guess, in words


def class_maps(model: Model, data: BoxSet) -> list[ClassMap]:
    """The ways in which they may match, likeliest first. Raises InputError if there is none."""
    by_count = {each.class_count: each for each in readings(model)}
    maps = [
        replace(each, class_count=count)
        for count, reading in by_count.items()
        for each in _maps_of(reading, data)
    ]
    if not maps:
        raise _mismatch(model, data)
    return maps


def _has_names(model: Model) -> bool:
    return not all(_PLACEHOLDER.fullmatch(_key(label)) for label in model.labels or [])


def _maps_of(model: Model, data: BoxSet) -> list[ClassMap]:
    named = _has_names(model)
    maps = [_by_name(model.labels, data)] if named and model.labels else []
    are_numbers = all(_PLACEHOLDER.fullmatch(_key(name)) for name in data.classes)
    if not (named and "labels" in model.stated) or are_numbers:
        for order, labels in _guesses(model, data):
            if found := _by_name(labels, data):
                own = model.labels if named and are_numbers else labels
                maps.append(replace(found, labels=own, order=order))
    distinct: dict[tuple[int, ...], ClassMap] = {}
    for each in filter(None, maps):
        distinct.setdefault(tuple(each.of_output), each)
    return list(distinct.values())


def with_class_map(data: BoxSet, path: Path) -> BoxSet:
    """--classes: the set without the objects that the map leaves out."""
    sources = load_class_map(path, data.classes)
    listed = {_key(source) for members in sources.values() for source in members}
    is_kept = np.array([_key(name) in listed for name in data.classes])
    dropped = [data.classes[each] for each in data.present_classes() if not is_kept[each]]
    kept = is_kept[data.objects.classes]
    note = f"{path.name} does not list {some_of(dropped)}, so those objects are left out."
    data = replace(
        data,
        objects=data.objects.where(kept),
        owners=data.owners[kept],
        sources=sources,
        notes=[*data.notes, note] if dropped else data.notes,
    )
    if not data.present_classes():
        raise InputError(
            f"{path} lists none of the data's classes ({some_of(dropped)}). Write each of the "
            "model's classes, then the data's classes that it stands for: `person: [worker]`."
        )
    return data


def _by_name(labels: Sequence[str], data: BoxSet) -> ClassMap | None:
    """None unless each class that has an object has an output. Others would flatter the mAP."""
    of_data, of_output, classes = _matched(labels, data)
    if set(range(len(classes))) - set(of_output):
        return None
    return ClassMap(classes=classes, of_data=of_data, of_output=of_output)


def _matched(labels: Sequence[str], data: BoxSet) -> tuple[list[int], list[int], list[str]]:
    # Spelling tells two classes apart only where both the model and the set have both.
    twins = Counter(map(_key, set(labels) & set(data.classes)))

    def identity(name: str) -> str:
        return f"={name}" if twins[_key(name)] > 1 else _key(name)

    merged = {identity(each): name for name, members in data.sources.items() for each in members}

    def scored_as(name: str) -> str:
        return merged.get(identity(name), name)

    classes: dict[str, str] = {}
    for each in data.present_classes():
        classes.setdefault(identity(scored_as(data.classes[each])), scored_as(data.classes[each]))
    places = {key: place for place, key in enumerate(classes)}

    def places_of(names: Sequence[str]) -> list[int]:
        return [places.get(identity(scored_as(name)), NO_CLASS) for name in names]

    return places_of(data.classes), places_of(labels), list(classes.values())


def _guesses(model: Model, data: BoxSet) -> Iterator[tuple[str, list[str]]]:
    """The usual orders of a model's classes, for one that does not name them."""
    count, names = model.class_count, data.classes
    if known := coco_labels(count or _SSD_CLASSES):
        yield "COCO's order", known
    # An SSD's graph may not show how many classes it has.
    if count in (len(names), 0):
        yield f"the order of {data.file.name}", names
    # Roboflow heads its categories with the project's name, which has no objects.
    if count in (len(names) - 1, 0) and 0 not in data.objects.classes:
        yield f"the order of {data.file.name}, without '{names[0]}'", names[1:]
    for first in (0, 1):
        if data.ids and min(data.ids) >= first and max(data.ids) - first == count - 1:
            by_id = dict(zip(data.ids, names, strict=True))
            labels = [by_id.get(output + first, GAP) for output in range(count)]
            yield f"the ids in {data.file.name}{', less one' if first else ''}", labels


def _mismatch(model: Model, data: BoxSet) -> InputError:
    if not (_has_names(model) and model.labels):
        count = f"{model.class_count} " if model.class_count else ""
        return InputError(
            f"{Path(model.file).name} does not name its {count}classes, and no usual order fits "
            f"the {len(data.classes):,} in {data.file}. Give --labels a file of the "
            "model's classes, in its order."
        )
    _, of_output, classes = _matched(model.labels, data)
    missing = [classes[each] for each in sorted(set(range(len(classes))) - set(of_output))]
    return InputError(
        f"{Path(model.file).name} has no class for {some_of(missing)} in {data.file}."
        f"{did_you_mean(missing[0], model.labels)} Its classes are {some_of(model.labels)}. "
        "Give --labels the model's true classes. Or give --classes a YAML file with lines such as "
        f"`ITS_CLASS: [{missing[0]}]`, and `NAME:` for each other class to keep."
    )


def _key(name: str) -> str:
    key = class_key(name)
    return _SYNONYMS.get(key, key)
