"""Reads Ultralytics' YAML, and the text file of labels that each image has."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge.errors import InputError
from edge.frames.splits import Split, split_called
from edge.frames.yolo_layout import label_file, read_description, yolo_images
from edge.parsing.labels import read_labels
from edge.parsing.user_file import read_text
from edge.tasks.detect.sets.box_set import MAX_CLASSES, BoxSet, Collector, named

MAX_LABELS_MB = 10

_OVERHANG = 0.05  # of the image: labelling tools let a box run a little over the edge


class _LineError(Exception):
    pass


def read_yolo_set(path: Path, splits: Sequence[Split]) -> BoxSet:
    described = read_description(path)
    names = _names(path, described)
    classes = {number: index for index, number in enumerate(names)}
    key, images, missing = yolo_images(path, described, splits)
    root = os.path.commonpath([image.rpartition("/")[0] or "/" for image in images])
    files = [image.removeprefix(root).lstrip("/") for image in images]
    collector = Collector(path)
    unlabelled = []
    for place, image in enumerate(images):
        if labels := label_file(image):
            _collect(labels, place, classes, "kpt_shape" in described, collector)
        else:
            unlabelled.append(files[place])
    if len(unlabelled) == len(images):
        raise InputError(
            f"{path}: none of the `{key}` images has a file of labels; the first is {images[0]}. "
            "Give each a .txt of its name, in a folder `labels` that mirrors `images`."
        )
    notes = []
    if split_called(key) != "validation":
        notes.append(f"used its `{key}` images.")
    if missing:
        notes.append(f"left out what is not there: {named(missing)}.")
    if unlabelled:
        notes.append(
            f"there is no file of labels for {len(unlabelled):,} of its {len(images):,} images, "
            f"which is taken to mean no objects: {named(unlabelled)}."
        )
    return collector.finish(Path(root), files, list(names.values()), list(names), notes)


def _names(path: Path, described: dict[str, Any]) -> dict[int, str]:
    """By number, in rising order."""
    names, count = described.get("names"), str(described.get("nc") or "")
    if isinstance(names, str):
        file = path.parent / names
        names = read_labels(file) if os.path.isfile(file) else names.split(",")  # noqa: PTH113
    elif not names and _is_class_number(count):
        names = list(map(str, range(int(count))))
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not (
        isinstance(names, dict)
        and names
        and all(_is_class_number(str(k)) and isinstance(v, str) for k, v in names.items())
    ):
        raise InputError(
            f"{path}: `names` must list up to {MAX_CLASSES:,} classes, as `names: [cat, dog]`, "
            "or with lines such as `0: cat` below it."
        )
    return dict(sorted((int(number), name.strip()) for number, name in names.items()))


def _is_class_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 10 and int(text) <= MAX_CLASSES


def _collect(
    file: Path, image: int, classes: dict[int, int], has_keypoints: bool, collector: Collector
) -> None:
    try:
        lines = read_text(file, MAX_LABELS_MB, "").splitlines()
    except InputError as error:
        collector.damaged(str(error).strip(" ."), image)
        return
    seen = set()
    for number, line in enumerate(lines, 1):
        try:
            values = _numbers(line.partition("#")[0])
            if not values or values in seen:  # Ultralytics counts a repeated line once, too
                continue
            seen.add(values)
            box = _box(values[1:5] if has_keypoints else values[1:])
            if values[0] not in classes:
                raise _LineError(f"`names` has no class {values[0]:g}")
        except _LineError as error:
            collector.damaged(f"{file.name}, line {number} ({error})", image)
            return
        if all(box[2:]):
            collector.add(image, classes[int(values[0])], box)
        else:  # a stray click, so no object is lost with it
            collector.damaged(f"{file.name}, line {number} (its box has no area)")


def _numbers(line: str) -> tuple[float, ...]:
    """A comma is a decimal mark where something else separates the numbers."""
    fields = [field.strip(',"') for field in re.split(r"[\s;]+", line.strip())]
    if len(fields) == 1:
        fields = fields[0].split(",")
    try:
        return tuple(float(field.strip('"').replace(",", ".")) for field in fields if field)
    except ValueError:
        raise _LineError("it holds more than numbers") from None


def _box(values: Sequence[float]) -> tuple[float, float, float, float]:
    """From a centre and a size, or around a polygon."""
    if len(values) < 4 or len(values) % 2:
        raise _LineError(f"{len(values) + 1} numbers, where a class and a box make 5")
    if not math.isfinite(sum(values)) or min(values) < -_OVERHANG or max(values) > 1 + _OVERHANG:
        raise _LineError("its numbers are not fractions of the image, from 0 to 1")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    x, y, width, height = values
    if min(width, height) < 0:
        raise _LineError("its box has a negative size")
    return x - width / 2, y - height / 2, width, height
