"""Finds a model's labels, and fits them to its outputs."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from edge.errors import InputError
from edge.models.labels import HEADING, read_labels
from edge.wording import counted, some_of

BACKGROUND = "background"
_BACKGROUND_NAMES = re.compile(r"_*(background|dummy)_*|\?\?\?|", re.IGNORECASE)
_IMAGENET_WITH_BACKGROUND = 1001
_SUFFIXES = (".txt", ".json", ".yaml", ".yml", ".csv", ".names", ".labels")
_USUAL_NAME = r"labels?(_?map)?|classes|class_names|dict|synset(_words)?|metadata"


def fit_labels(
    names: list[str], class_count: int, own: list[str] | None = None
) -> list[str] | None:
    """One name for each output, or None. `own` are the labels in the model file.

    A list that is one short has more likely lost a line than left out a background class,
    so it fits only where something shows that there is one, and where.
    """
    if len(names) == class_count + 1:
        if _BACKGROUND_NAMES.fullmatch(names[0]) or HEADING.fullmatch(names[0]):
            return names[1:]
        if _BACKGROUND_NAMES.fullmatch(names[-1]):
            return names[:-1]
    if len(names) == class_count - 1 and not any(map(_BACKGROUND_NAMES.fullmatch, names)):
        if own and _BACKGROUND_NAMES.fullmatch(own[-1]):
            return [*names, BACKGROUND]
        if class_count == _IMAGENET_WITH_BACKGROUND or (
            own and _BACKGROUND_NAMES.fullmatch(own[0])
        ):
            return [BACKGROUND, *names]
    if len(names) == class_count and not names[0]:
        # Numbered from 1 and one short: the same doubt.
        return fit_labels(names[1:], class_count, own)
    return names if len(names) == class_count else None


def require_fit(
    names: list[str], source: str, model: Path, class_count: int, own: list[str] | None = None
) -> list[str]:
    if fitted := fit_labels(names, class_count, own):
        return fitted
    given = list(filter(None, names))
    count = len(given)
    fix = "Give one label for each class, in the model's order"
    if count == class_count - 1:
        fix += f"; if one class is a background, add a line `{BACKGROUND}` in its place"
    raise InputError(
        f"{source} has {counted(count, 'label')}, but {model} has {class_count} classes. "
        f"{fix}. They were read as: {some_of(list(map(repr, given)), 3)}."
    )


def labels_beside(model: Path, family: str, class_count: int) -> tuple[list[str], Path] | None:
    """The first file in the model's folder that is named like its labels, and fits."""
    for path in _candidates(model, family):
        with contextlib.suppress(InputError):
            if fitted := fit_labels(read_labels(path), class_count):
                return fitted, path
    return None


def _candidates(model: Path, family: str) -> Iterator[Path]:
    files: list[Path] = []
    with contextlib.suppress(OSError):
        files = sorted(p for p in model.parent.iterdir() if p.suffix.lower() in _SUFFIXES)
    files.sort(key=lambda path: _SUFFIXES.index(path.suffix.lower()))
    own_names = [rf"{re.escape(name)}([._-]({_USUAL_NAME}))?" for name in (model.stem, family)]
    for pattern in (*own_names, _USUAL_NAME, r"imagenet\w*"):
        yield from (p for p in files if re.fullmatch(pattern, p.stem, re.I) and p.is_file())
