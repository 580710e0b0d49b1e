"""Labelled sets: a folder per class, or a CSV of file and label."""

import difflib
import os
from pathlib import Path

from msgspec import Struct, structs

from edge.config.user_file import is_hidden
from edge.errors import InputError
from edge.frames.class_map import class_key, load_class_map
from edge.frames.label_table import TABLE_SUFFIXES, read_label_table
from edge.frames.listing import image_names, is_image_name, spread
from edge.wording import some_of, storable

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


class LabelledSet(Struct, frozen=True, kw_only=True):
    root: Path
    files: list[str]  # relative to the root
    truth: list[int]  # index into classes
    classes: list[str]  # sorted, or in the class map's order; each has an image
    folders: list[str]  # the classes before any class map, sorted, empty folders included
    sources: dict[str, list[str]] = {}  # the class map, if there is one
    notes: list[str] = []

    @property
    def paths(self) -> list[Path]:
        return [self.root / file for file in self.files]


def load_labelled_set(data: Path, class_map: Path | None = None) -> LabelledSet:
    data = Path(data)
    labelled = _from_folders(data) if data.is_dir() else _from_table(data)
    return _merged(labelled, class_map) if class_map else labelled


def images_of(source: Path, most: int) -> list[Path] | None:
    """Images from all over a folder or a CSV, or the one named. None for any other file."""
    if source.is_dir():
        root, names = source, _images_in(source)
    elif source.suffix.lower() in TABLE_SUFFIXES:
        root, names = source.parent, _from_table(source).files
    else:
        return [source] if is_image_name(source.name) else None
    return [root / name for name in spread(names, most)]


def _images_in(folder: Path) -> list[str]:
    if names := image_names(folder):
        return names
    raise InputError(f"{folder} holds no images. Put JPEG or PNG files there, or name another.")


def _from_folders(root: Path) -> LabelledSet:
    names = _images_in(root)
    labels = {name: storable(name.partition("/")[0]) for name in names if "/" in name}
    if not labels:
        table = next(root.glob("*.csv"), "labels.csv")
        raise InputError(
            f"{root} has images but no class folders. Sort them into a folder per class, give "
            f"--data a table of file and label ({table}), or use --source for unlabelled photos."
        )
    direct = {label for name, label in labels.items() if name.count("/") == 1}
    splits = sorted(label for label in set(labels.values()) if label.lower() in _SPLITS)
    if len(splits) > 1 or set(splits) - direct:
        raise InputError(
            f"{root} holds the splits {some_of(splits)}, not classes. "
            f"Name one, such as --data {root / splits[-1]}."
        )
    loose = [storable(name) for name in names if name not in labels]
    notes = [f"Left out, as they are in no class folder: {some_of(loose, 3)}."] if loose else []
    entries = (entry for entry in root.iterdir() if not is_hidden(entry.name))
    folders = sorted(storable(entry.name) for entry in entries if entry.is_dir())
    return structs.replace(_labelled(root, labels, notes), folders=folders)


def _from_table(path: Path) -> LabelledSet:
    labelled = _labelled(path.parent, *read_label_table(path))
    if not any(os.path.exists(labelled.root / name) for name in labelled.files):  # noqa: PTH110
        raise InputError(
            f"none of the images in {path} exists; the first would be "
            f"{labelled.root / labelled.files[0]}. Write their paths relative to the table."
        )
    return labelled


def _labelled(root: Path, labels: dict[str, str], notes: list[str]) -> LabelledSet:
    classes = sorted(set(labels.values()))
    index = {name: position for position, name in enumerate(classes)}
    truth = [index[label] for label in labels.values()]
    return LabelledSet(
        root=root, files=list(labels), truth=truth, classes=classes, folders=classes, notes=notes
    )


def _merged(labelled: LabelledSet, path: Path) -> LabelledSet:
    sources = load_class_map(path, labelled.classes)
    exact = {source: name for name, members in sources.items() for source in members}
    loose = {class_key(source): name for source, name in exact.items()}
    new_names = [exact.get(old) or loose.get(class_key(old)) for old in labelled.classes]
    dropped = [old for old, new in zip(labelled.classes, new_names, strict=True) if new is None]
    if len(dropped) == len(new_names):
        raise InputError(
            f"{path} lists none of the data's classes ({some_of(dropped)}). "
            "Write each new class, then the data's classes that it merges: `tops: [shirt, dress]`."
        )
    _check_spelling(path, [s for s in exact if s not in sources], labelled.classes, dropped)
    used = set(new_names)
    index = {name: position for position, name in enumerate(n for n in sources if n in used)}
    kept = [
        (file, index[name])
        for file, old in zip(labelled.files, labelled.truth, strict=True)
        if (name := new_names[old]) is not None
    ]
    count = len(labelled.files) - len(kept)
    note = f"{path.name} does not list {some_of(dropped)}, so {count:,} images are left out."
    return structs.replace(
        labelled,
        files=[file for file, _ in kept],
        truth=[truth for _, truth in kept],
        classes=list(index),
        sources=sources,
        notes=labelled.notes + [note] * bool(dropped),
    )


def _check_spelling(path: Path, listed: list[str], classes: list[str], dropped: list[str]) -> None:
    """A source need not be in the data, but one that is nearly a dropped class is a typo."""
    known = set(map(class_key, classes))
    candidates = [name for name in dropped if not any(map(str.isdigit, name))][:1000]
    for source in [name for name in listed if class_key(name) not in known][:100]:
        if close := difflib.get_close_matches(source, candidates, n=1, cutoff=0.8):
            raise InputError(
                f"{path}: the data has no class '{source}'. Did you mean '{close[0]}'? "
                "If not, take it out."
            )
