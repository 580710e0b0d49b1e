"""Labelled sets for detectors, with a file for each format."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.errors import InputError
from edge.frames.detection_set import find_set
from edge.tasks.detect.sets.box_set import BoxSet
from edge.tasks.detect.sets.coco import read_coco_set
from edge.tasks.detect.sets.yolo import read_yolo_set
from edge.wording import storable


def load_box_set(data: Path) -> BoxSet:
    """From COCO's JSON, Ultralytics' YAML, or a folder that holds one."""
    if not (found := find_set(data)):
        raise InputError(
            f"{data} has no boxes to score a detector on.{_set_beside(data)} Give --data a COCO "
            "JSON file, an Ultralytics YAML file or a folder that holds one, or use --source for "
            "photos without boxes."
        )
    boxes = read_coco_set(found.path) if found.is_coco else read_yolo_set(*found)
    if found.path.parent == data or found.path == data:
        return boxes
    return replace(boxes, notes=[storable(f"The boxes are those in {found.path}."), *boxes.notes])


def _set_beside(folder: Path) -> str:
    """A sentence with a leading space, for one who named a set's folder of images."""
    with suppress(InputError, OSError):
        if found := find_set(folder.parent):
            return f" Did you mean {found.path}?"
    return ""
