"""Labelled sets: a folder per class, a table of file and label, or files named for their class."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, structs

from edge.errors import InputError
from edge.frames.label_table import read_label_table
from edge.frames.listing import images_in
from edge.frames.splits import FOR_SCORING, Split, split_called, split_mentioned
from edge.parsing.user_file import is_hidden
from edge.tasks.class_names import class_key, load_class_map
from edge.wording import counted, some_of, storable

# cat.0.jpg, great_dane_12.jpg, Rose (3).png
_CLASS_AND_NUMBER = re.compile(r"(\D*[^\W\d_])[ ._-]+\(?\d+\)?\.\w+")
_NO_CLASS = re.compile(
    r"_?(img|dsc[fn]?|dji|pxl|gopr|mvimg|vid|image|photo|pic|picture|frame|screenshot|scan|capture)"
    r"s?([ ._-].*)?",
    re.IGNORECASE,
)


class UnlabelledError(InputError):
    """A folder of photos that says nothing of their classes."""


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

    def only(self, images: Iterable[int]) -> "LabelledSet":
        """With these images, in this order."""
        chosen = list(images)
        truth = [self.truth[image] for image in chosen if self.truth]
        return structs.replace(self, files=[self.files[image] for image in chosen], truth=truth)


def load_labelled_set(
    data: Path, class_map: Path | None = None, splits: Sequence[Split] = FOR_SCORING
) -> LabelledSet:
    """Of a table with a split column, it takes the first of `splits` that the table has."""
    data = Path(data)
    labelled = _from_folder(data, splits) if data.is_dir() else _from_table(data, splits)
    return _merged(labelled, class_map) if class_map else labelled


def _from_folder(root: Path, splits: Sequence[Split]) -> LabelledSet:
    names = images_in(root)
    entries = (entry for entry in root.iterdir() if not is_hidden(entry.name))
    folders = sorted(entry.name for entry in entries if entry.is_dir())
    filled = {name.partition("/")[0] for name in names if "/" in name}
    may_be_no_classes = len(filled) < 2 or all(map(split_mentioned, filled))
    is_flat = all(name.count("/") < 2 for name in names)
    has_no_classes = is_flat and all(split_mentioned(f) or _NO_CLASS.fullmatch(f) for f in filled)
    if may_be_no_classes and (labelled := _from_table_in(root, splits, is_needed=has_no_classes)):
        return labelled
    if not filled:
        return _from_file_names(root, names)
    if len(folders) == 1 and _only_wraps(root, folders[0], names):
        inner = _from_folder(root / folders[0], splits)
        note = f"The classes are those in {storable(folders[0])}/."
        return structs.replace(inner, notes=[note, *inner.notes])
    _check_not_splits(root, names, filled)
    labels = {name: storable(name.partition("/")[0]) for name in names if "/" in name}
    loose = [storable(name) for name in names if name not in labels]
    notes = [f"Left out what is in no class folder: {some_of(loose, 3)}."] if loose else []
    return structs.replace(_labelled(root, labels, notes), folders=sorted(map(storable, folders)))


def _only_wraps(root: Path, folder: str, names: list[str]) -> bool:
    """Unpacking an archive often leaves the set one folder down, as in seg_test/seg_test."""
    inside = [name.partition("/")[2] for name in names]
    if not all(inside):
        return False
    if not any("/" in name for name in inside):
        return bool(_classes_in_names(inside)) and bool(
            folder == root.resolve().name or split_mentioned(folder)
        )
    subfolders = {name.partition("/")[0] for name in inside if "/" in name}
    is_doubled = folder == root.resolve().name
    return is_doubled or (len(subfolders) > 1 and all("/" in name for name in inside))


def _check_not_splits(root: Path, names: list[str], filled: set[str]) -> None:
    """One folder of images called `train` is a class. Two such, or one of folders, are splits."""
    direct = {name.partition("/")[0] for name in names if name.count("/") == 1}
    found = {f: split_called(f) if f in direct else split_mentioned(f) for f in sorted(filled)}
    splits = {folder: split for folder, split in found.items() if split}
    if len(splits) > 1 or any(split_called(folder) for folder in splits.keys() - direct):
        # A test folder with no class folders often has no labels at all.
        best = min(splits, key=lambda f: (f in direct, FOR_SCORING.index(splits[f])))
        raise InputError(
            f"{root} holds the splits {some_of(list(splits))}, not classes. "
            f"Name one, such as --data {root / best}."
        )


def _from_file_names(root: Path, names: list[str]) -> LabelledSet:
    if labels := _classes_in_names(names):
        first = names[0]
        note = f"The classes come from the files' names: {storable(first)} is {labels[first]}."
        return _labelled(root, labels, [note])
    raise UnlabelledError(
        f"{root} has images but no class folders. Sort them into a folder per class, give "
        "--data a table of file and label, or use --source for unlabelled photos."
    )


def _classes_in_names(names: list[str]) -> dict[str, str]:
    """Empty unless each name is a class and a number, and the classes are several and recur."""
    matches = filter(None, map(_CLASS_AND_NUMBER.fullmatch, names))
    labels = {match[0]: storable(match[1]) for match in matches}
    classes = set(labels.values())
    are_classes = 1 < len(classes) < len(names) and not any(map(_NO_CLASS.fullmatch, classes))
    are_splits = all(map(split_called, classes))
    return labels if len(labels) == len(names) and are_classes and not are_splits else {}


def _from_table_in(root: Path, splits: Sequence[Split], is_needed: bool) -> LabelledSet | None:
    """The set that the folder's one table describes. Kaggle's sample answers are no labels."""
    found, errors = {}, []
    for path in sorted(root.glob("[!.]*.[cCtT][sS][vV]")):
        if "submission" not in path.name.lower() and path.is_file():
            try:
                found[path] = _from_table(path, splits)
            except InputError as error:
                errors.append(error)
    if len(found) > 1:
        raise InputError(
            f"{root} holds several tables of labels: {some_of([path.name for path in found])}. "
            f"Name one, such as --data {max(found)}."
        )
    for path, labelled in found.items():
        note = f"The labels are those in {storable(path.name)}."
        return structs.replace(labelled, notes=[note, *labelled.notes])
    if errors and is_needed:
        raise errors[-1]  # train.csv sorts after test.csv, which often has no labels
    return None


def _from_table(path: Path, splits: Sequence[Split]) -> LabelledSet:
    labels, classes, notes = read_label_table(path, splits)
    return structs.replace(_labelled(path.parent, labels, notes), folders=classes)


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
    note = f"Left out {counted(count, 'image')}, as {path.name} does not list {some_of(dropped)}."
    return structs.replace(
        labelled,
        files=[file for file, _ in kept],
        truth=[truth for _, truth in kept],
        classes=list(index),
        sources=sources,
        notes=[*labelled.notes, note] if dropped else labelled.notes,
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
