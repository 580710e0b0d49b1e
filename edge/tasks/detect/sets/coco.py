"""Reads COCO's JSON."""

import math
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Raw, Struct

from edge.errors import InputError
from edge.frames.coco_layout import CocoImage, Id, coco_images, read_coco
from edge.tasks.detect.sets.box_set import MAX_CLASSES, BoxSet, Collector, named
from edge.wording import reason_of


class _Category(Struct):
    id: Id
    name: str | int


class _Owned(Struct, gc=False):
    image_id: Id


class _Annotation(_Owned, gc=False):
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False


def read_coco_set(path: Path) -> BoxSet:
    coco = read_coco(path)
    root, listed, files, damaged = coco_images(path, coco)
    collector = Collector(path, damaged)
    categories = _categories(path, coco.categories)
    there = [(image, file) for image, file in zip(listed, files, strict=True) if file]
    there.sort(key=lambda each: _order(each[0].id))  # COCO's tools break ties of score this way
    places: dict[Id, int | None] = dict.fromkeys(_key(image.id) for image in listed)
    for place, (image, file) in enumerate(there):
        if (twin := places[_key(image.id)]) is not None:
            collector.damaged(f"{file} (it shares its id with {there[twin][1]})", place)
            if file != there[twin][1]:
                collector.damaged(f"{there[twin][1]} (it shares its id with {file})", twin)
        else:
            places[_key(image.id)] = place
    images = [image for image, _ in there]
    _collect(coco.annotations, images, places, list(categories), collector)
    absent = [image.file_name for image, file in zip(listed, files, strict=True) if not file]
    note = f"left out {len(absent):,} of its {len(listed):,} images, as not there: {named(absent)}."
    ids = [key for key in categories if isinstance(key, int)]
    found = collector.finish(
        root,
        [file for _, file in there],
        classes=list(categories.values()),
        ids=ids if len(ids) == len(categories) else [],
        notes=[note] if absent else [],
        sizes=np.array([(image.width or 0, image.height or 0) for image in images], float),
    )
    if found.objects.xywh.max() <= 1:
        raise InputError(
            f"{path}: its boxes are fractions of the image, where COCO's are pixels. "
            "Multiply them by each image's width and height."
        )
    return found


def _collect(
    annotations: list[Raw],
    images: list[CocoImage],
    places: dict[Id, int | None],
    category_ids: list[Id],
    collector: Collector,
) -> None:
    """`places` has None for an image whose file is not there."""
    decoder = msgspec.json.Decoder(_Annotation, strict=False)
    classes = {key: index for index, key in enumerate(category_ids)}
    for number, entry in enumerate(annotations, 1):
        try:
            each = decoder.decode(entry)
        except msgspec.DecodeError as error:
            place = places.get(_owner(entry))
            where = f", in {images[place].file_name}" if place is not None else ""
            collector.damaged(f"annotation {number}{where} ({reason_of(error)})", place)
            continue
        if _key(each.image_id) not in places:
            collector.damaged(f"annotation {number} (no image has the id {each.image_id})")
        elif (place := places[_key(each.image_id)]) is not None:
            where = f"annotation {number}, in {images[place].file_name}"
            if _key(each.category_id) not in classes:
                collector.damaged(f"{where} (no category has the id {each.category_id})", place)
            elif not _is_in(each.bbox, images[place]):
                collector.damaged(f"{where} ({list(each.bbox)} is no box in the image)", place)
            elif not all(each.bbox[2:]):  # a stray click, so no object is lost with it
                collector.damaged(f"{where} (its box has no area)")
            else:
                collector.add(place, classes[_key(each.category_id)], each.bbox, bool(each.iscrowd))


def _categories(path: Path, entries: list[Raw]) -> dict[Id, str]:
    """In the order of their ids."""
    if not 0 < len(entries) <= MAX_CLASSES:
        raise InputError(
            f"{path} has {len(entries):,} `categories`. Give it from 1 to {MAX_CLASSES:,}, "
            "each with an id and a name."
        )
    names: dict[Id, str] = {}
    for number, entry in enumerate(entries, 1):
        try:
            category = msgspec.json.decode(entry, type=_Category)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path}: category {number} is damaged ({reason_of(error)}). "
                "Give it an id and a name."
            ) from None
        name = str(category.name).strip()
        if (other := names.setdefault(_key(category.id), name)) != name:
            raise InputError(
                f"{path}: '{other}' and '{name}' share the id {category.id}. Give each its own."
            )
    return {key: names[key] for key in sorted(names, key=_order)}


def _owner(entry: Raw) -> Id:
    try:
        return _key(msgspec.json.decode(entry, type=_Owned).image_id)
    except msgspec.DecodeError:
        return math.nan


def _is_in(box: tuple[float, float, float, float], image: CocoImage) -> bool:
    """It may run over the edge, as the whole of a half-hidden object does."""
    x, y, width, height = box
    if not math.isfinite(sum(box)) or min(width, height, x + width, y + height) < 0:
        return False
    return x <= (image.width or math.inf) and y <= (image.height or math.inf)


def _key(written: Id) -> Id:
    """7, 7.0 and "7" are one id."""
    if isinstance(written, str):
        return int(written) if written.isdecimal() and len(written) < 100 else written
    return int(written) if written == int(written) else written


def _order(written: Id) -> tuple[bool, Id]:
    key = _key(written)
    return isinstance(key, str), key
