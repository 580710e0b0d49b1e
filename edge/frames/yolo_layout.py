"""Ultralytics' data set YAML: its classes, and where each split's images and labels are."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from edge.errors import InputError
from edge.frames.listing import check_count, image_names, is_image_name
from edge.frames.splits import Split, split_called, split_mentioned
from edge.parsing.user_file import read_text
from edge.parsing.yaml_file import read_yaml

MAX_YAML_MB = 4
MAX_LIST_MB = 100

_ELSEWHERE = re.compile(r"/|~|[A-Za-z]:/")  # a path that may be another machine's


class YoloImages(NamedTuple):
    key: str  # the split, as the YAML spells it
    paths: list[str]  # absolute
    missing: list[str]  # listed, but not there


def read_description(path: Path) -> dict[str, Any]:
    values = read_yaml(path, as_text=True)
    described = {str(k).lower(): v for k, v in values.items()} if isinstance(values, dict) else {}
    if not (described.keys() & {"names", "nc"} and any(map(split_called, described))):
        raise InputError(
            f"{path} does not describe a set of images. It needs `val:`, with the folder of the "
            "images, and `names:`, with the classes."
        )
    return described


def looks_like_yolo(path: Path) -> bool:
    try:
        text = read_text(path, MAX_YAML_MB, "")
    except InputError:
        return False
    keys = {key.lower() for key in re.findall(r"^\W*(\w+)\W*:", text, re.MULTILINE)}
    return bool(keys & {"names", "nc"}) and any(map(split_called, keys))


def yolo_images(path: Path, described: dict[str, Any], splits: Sequence[Split]) -> YoloImages:
    """The first of `splits` that is there. Training images do not stand in for a missing split."""
    keys = [key for split in splits for key in described if split_called(key) == split]
    keys = [key for key in keys if described[key]]
    if len(keys) > 1 and splits[0] != "training":
        keys = [key for key in keys if split_called(key) != "training"] or keys
    bases = _bases(path.absolute().parent, str(described.get("path") or "."))
    for key in keys:
        entries = described[key] if isinstance(described[key], list) else [described[key]]
        places = [_find(str(entry), bases) for entry in entries]
        paths: list[str] = []
        missing = [str(entry) for entry, place in zip(entries, places, strict=True) if not place]
        for place in filter(None, places):
            if place.is_dir():
                paths += (f"{place}/{name}" for name in image_names(place))
            else:
                _add_listed(place, bases, paths, missing)
        if paths:
            return YoloImages(key, list(dict.fromkeys(paths)), missing)
    named = f"`{keys[0]}: {str(described[keys[0]])[:200]}`" if keys else "`val`"
    raise InputError(
        f"{path}: there are no images at {named}. Write their folder, relative to this file."
    )


def label_file(image: str) -> Path | None:
    """In `labels` in place of the last `images`, or else beside the image."""
    stem = image.rpartition(".")[0]
    before, folder, after = stem.rpartition("/images/")
    places = [f"{before}/labels/{after}.txt"] if folder else []
    return next((Path(it) for it in [*places, f"{stem}.txt"] if os.path.isfile(it)), None)  # noqa: PTH113


def _bases(folder: Path, stated: str) -> list[Path]:
    """What the splits' paths may be relative to."""
    root = _find(stated, [folder, folder.parent / "datasets", folder / "datasets", folder.parent])
    is_here = folder.name == PurePosixPath(stated.replace("\\", "/")).name
    return list(dict.fromkeys(filter(None, [folder if is_here else None, root, folder])))


def _find(entry: str, bases: Sequence[Path]) -> Path | None:
    places = (base / spelled for spelled in _spellings(entry) for base in bases)
    return next((Path(os.path.normpath(it)) for it in places if os.path.exists(it)), None)  # noqa: PTH110


def _spellings(entry: str) -> Iterator[str]:
    entry = entry.strip().replace("\\", "/")
    if entry.startswith("../") and entry[3:].strip("./"):
        yield entry[3:]  # Roboflow writes ../valid/images for a folder beside the YAML
    yield os.path.expanduser(entry) if "\0" not in entry else entry  # noqa: PTH111
    if _ELSEWHERE.match(entry) or entry.count("/") > 1:
        parts = PurePosixPath(entry).parts
        folders = parts[:-1] if is_image_name(entry) else parts
        # Its end is looked for here, but never without the part that tells the splits apart.
        marks = [at for at, part in enumerate(folders) if split_mentioned(part)]
        for start in range(1, (marks[-1] if marks else len(parts) - 1) + 1):
            yield "/".join(parts[start:])


def _add_listed(file: Path, bases: list[Path], paths: list[str], missing: list[str]) -> None:
    text = read_text(file, MAX_LIST_MB, "Name a folder of images, or a list with one on each line.")
    lines = [line.strip().strip('"') for line in text.splitlines()]
    check_count(file, len(lines))
    for line in filter(is_image_name, lines):
        if found := _find(line, [file.parent, *bases]):
            paths.append(str(found))
        else:
            missing.append(line)
