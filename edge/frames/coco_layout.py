"""COCO's JSON: its three lists, and where its images are."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from edge.errors import InputError
from edge.frames.listing import check_count, spread
from edge.frames.splits import split_mentioned
from edge.parsing.user_file import as_text, read_text
from edge.wording import reason_of

MAX_MB = 500

_FIX = "Export the set again, as COCO JSON."
_A_LIST = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_OPENING_BYTES = 2**16
_PROBED_IMAGES = 1000

Id = int | float | str


class CocoFile(Struct):
    """Entries are decoded one by one, so that a damaged one can be named and the rest used."""

    images: list[Raw]
    annotations: list[Raw] = []
    categories: list[Raw] = []


class CocoImage(Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class CocoImages(NamedTuple):
    root: Path
    listed: list[CocoImage]
    files: list[str | None]  # relative to the root; None if it is not there
    damaged: list[str]


def looks_like_coco(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_A_LIST.search(as_text(file.read(_OPENING_BYTES))))
    except OSError:
        return False


def read_coco(path: Path) -> CocoFile:
    try:
        coco = msgspec.json.decode(read_text(path, MAX_MB, _FIX), type=CocoFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO set ({reason_of(error)}). {_FIX}") from None
    check_count(path, len(coco.images))
    return coco


def coco_images(path: Path, coco: CocoFile) -> CocoImages:
    decoder = msgspec.json.Decoder(CocoImage, strict=False)
    listed, damaged = [], []
    for number, entry in enumerate(coco.images, 1):
        try:
            listed.append(decoder.decode(entry))
        except msgspec.DecodeError as error:
            damaged.append(f"image {number} ({reason_of(error)})")
    if not listed:
        first = f" The first is damaged: {damaged[0]}." if damaged else ""
        raise InputError(f"{path} lists no images.{first} {_FIX}")
    root, files = _located(path, [image.file_name.replace("\\", "/") for image in listed])
    return CocoImages(root, listed, files, damaged)


def _located(path: Path, names: list[str]) -> tuple[Path, list[str | None]]:
    """The folder that has most of the files. Their paths may be those of another machine."""
    base_names = [name.rpartition("/")[2] for name in names]
    spellings = [names]
    if base_names != names and len(set(base_names)) == len(set(names)):
        spellings.append(base_names)
    choices = [(folder, spelled) for spelled in spellings for folder in _image_folders(path)]

    def found(folder: Path, spelled: list[str]) -> list[str | None]:
        return [name if os.path.isfile(f"{folder}/{name}") else None for name in spelled]  # noqa: PTH113

    for probed in (_PROBED_IMAGES, len(names)):
        counts = [sum(map(bool, found(at, spread(spelled, probed)))) for at, spelled in choices]
        if any(counts):
            root, spelled = choices[counts.index(max(counts))]
            return root, found(root, spelled)
    raise InputError(
        f"none of the images in {path} is there; the first is {names[0][:200]}. "
        f"Put them beside it, or in {path.parent / 'images'}."
    )


def _image_folders(path: Path) -> list[Path]:
    """Likeliest first. Splits often number their files alike, so no other split's is among them."""
    here = path.absolute().parent
    split = split_mentioned(path.stem) or split_mentioned(here.name)
    holders = [here, here / "images", here.parent / "images", here.parent.parent / "images"]
    holders += [] if split_mentioned(here.name) else [here.parent]
    named = [
        folder
        for holder in holders
        if split and os.path.isdir(holder) and os.access(holder, os.R_OK)  # noqa: PTH112
        for folder in sorted(holder.iterdir(), key=lambda it: (it.name not in path.stem, it.name))
        if split_mentioned(folder.name) == split and os.path.isdir(folder)  # noqa: PTH112
    ]
    bases = [*([] if split_mentioned(here.name) else named), here, *named, here.parent]
    inner = ("", "images", "data", "JPEGImages", "images/default")
    folders = dict.fromkeys([*(base / name for base in bases for name in inner), Path("/")])
    return [folder for folder in folders if os.path.isdir(folder)]  # noqa: PTH112
