"""Finds the file that describes a set of images with boxes, and lists that set's images."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edge.errors import InputError
from edge.frames.coco_layout import coco_images, looks_like_coco, read_coco
from edge.frames.splits import Split, split_mentioned
from edge.frames.yolo_layout import looks_like_yolo, read_description, yolo_images
from edge.parsing.user_file import is_hidden
from edge.wording import some_of

# Detectors' published figures are on the validation split, and test splits often have no labels.
FOR_MAP: tuple[Split, ...] = ("validation", "test", "unassigned", "training")
SET_SUFFIXES = (".json", ".yaml", ".yml")

_PARTS = ("images", "labels", "annotations", "data")
_NOT_BOXES = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")  # COCO's others
_MOST_PROBED = 200  # some tools keep a JSON file for each image


class SetFile(NamedTuple):
    path: Path
    splits: Sequence[Split]  # to be tried in this order

    @property
    def is_coco(self) -> bool:
        return self.path.suffix.lower() == ".json"


def find_set(data: Path, splits: Sequence[Split] = FOR_MAP) -> SetFile | None:
    """None unless `data` is a JSON or YAML file, or a folder that one describes."""
    found = _candidates(data, splits)
    if len(found) > 1:
        names = [os.path.relpath(each.path, data) for each in found]
        raise InputError(
            f"{data} holds several labelled sets: {some_of(names)}. "
            f"Name one, such as --data {found[0].path}."
        )
    return found[0] if found else None


def is_detection_set(data: Path) -> bool:
    """False for class folders and beside a table of labels, even with a file of boxes there."""
    if not data.is_dir():
        suffix = data.suffix.lower()
        is_like = looks_like_coco if suffix == ".json" else looks_like_yolo
        return suffix in SET_SUFFIXES and is_like(data)
    others = [it for it in _folders(data) if not (it.name in _PARTS or split_mentioned(it.name))]
    return (
        len(others) < 2
        and not _files(data, "*.[cCtT][sS][vV]")
        and bool(_candidates(data, FOR_MAP))
    )


def set_images(data: Path, splits: Sequence[Split] = FOR_MAP) -> list[Path] | None:
    """The absolute paths of the first of `splits` that the set has. None if it is no such set."""
    if not (found := find_set(data, splits)):
        return None
    if found.is_coco:
        images = coco_images(found.path, read_coco(found.path))
        return [images.root / file for file in images.files if file]
    return list(
        map(Path, yolo_images(found.path, read_description(found.path), found.splits).paths)
    )


def _candidates(data: Path, splits: Sequence[Split]) -> list[SetFile]:
    if not data.is_dir():
        return [SetFile(data, splits)] if data.suffix.lower() in SET_SUFFIXES else []
    folders = _folders(data)
    parts = [it for it in folders if it.name.lower() in _PARTS or split_mentioned(it.name)]
    files = _yaml_in(data) or _coco_in([data, *parts], splits)
    if files:
        return [SetFile(file, splits) for file in files]
    if len(folders) == 1 and not parts and not folders[0].is_symlink():  # as archives unpack
        return _candidates(folders[0], splits)
    return _above(data.absolute())


def _above(folder: Path) -> list[SetFile]:
    """For one split's folder, such as valid/, valid/images, images/val or val2017."""
    own = folder.parent if folder.name == "images" else folder
    if not (split := split_mentioned(own.name)):
        return []
    root = own.parent.parent if own.parent.name == "images" else own.parent
    coco = [it for it in _coco_in([root / "annotations"], [split]) if _split_of(it) == split]
    return [SetFile(file, [split]) for file in _yaml_in(root) or coco]


def _yaml_in(folder: Path) -> list[Path]:
    files = list(filter(looks_like_yolo, _files(folder, "*.y*ml")))
    return [file for file in files if file.stem == "data"] or files


def _coco_in(folders: list[Path], splits: Sequence[Split]) -> list[Path]:
    files = [file for folder in folders for file in _files(folder, "*.json")]
    files = [it for it in files if not it.name.startswith(_NOT_BOXES) and looks_like_coco(it)]
    for split in splits:
        if chosen := [file for file in files if _split_of(file) == split]:
            return chosen
    return files


def _split_of(file: Path) -> Split:
    return split_mentioned(file.stem) or split_mentioned(file.parent.name) or "unassigned"


def _files(folder: Path, pattern: str) -> list[Path]:
    files = (it for it in folder.glob(pattern) if not is_hidden(it.name) and it.is_file())
    return sorted(islice(files, _MOST_PROBED))


def _folders(folder: Path) -> list[Path]:
    return sorted(it for it in folder.glob("*/") if not is_hidden(it.name) and it.is_dir())
