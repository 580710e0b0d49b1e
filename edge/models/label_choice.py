"""Finds a model's labels, and fits them to its outputs."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from edge.config.bundle import BUNDLE_FILE
from edge.config.model_files import label_files
from edge.errors import InputError
from edge.parsing.labels import HEADING, labels_in, read_labels
from edge.parsing.metadata import read_structure
from edge.wording import counted, some_of

BACKGROUND = "background"
_BACKGROUND_NAMES = re.compile(r"_*(background|dummy)_*|\?\?\?|", re.IGNORECASE)
_IMAGENET_WITH_BACKGROUND = 1001
_PLACEHOLDER = re.compile(r"LABEL_[0-9]+")  # what Transformers writes where it has no names
_RESPELT_SHARE = 0.02  # editions of ImageNet's list word a few classes differently


class LabelsError(InputError):
    """The labels that were given are at fault, not the model."""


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
        # A list that is numbered from 1 starts with an empty name, so it is really one short.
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
    if count == 1 and Path(source).name == BUNDLE_FILE:
        fix += ", as a list such as `labels: [cat, dog]`"
    elif count == class_count - 1:
        fix += f"; if one class is a background, add a line `{BACKGROUND}` in its place"
    raise LabelsError(
        f"{source} has {counted(count, 'label')}, but {model} has {class_count} classes. "
        f"{fix}. They were read as: {some_of(list(map(repr, given)), 3)}."
    )


def labels_beside(model: Path, family: str, class_count: int) -> tuple[list[str], Path] | None:
    """The first file that is named like the model's labels, and fits."""
    sure, possible = (_fitting(paths, class_count) for paths in label_files(model, family))
    if found := next(sure, None):
        return found
    rivals = list(possible)
    return rivals[0] if rivals and all(_agree(rivals[0][0], r[0]) for r in rivals) else None


def reconcile(embedded: list[str], beside: list[str], file: Path) -> tuple[bool, str | None]:
    """Whether the file beside the model is the one to follow, and a note if the two disagree."""
    if _agree(embedded, beside):
        return False, None
    # Google's label maps list the background first but number it last. A list that was packed
    # from their rows, without the numbers, has every class one place late.
    is_numbered = file.suffix.lower() == ".csv"
    if (
        is_numbered
        and _BACKGROUND_NAMES.fullmatch(beside[-1])
        and _agree(embedded[1:], beside[:-1])
    ):
        return True, (
            f"The labels packed in it disagree with {file.name}: they are off by one, "
            "so that file's are used."
        )
    index = _differences(embedded, beside)[0]
    return False, (
        f"The labels packed in it disagree with {file.name}, beside it: class {index} is "
        f"'{embedded[index]}' in the model and '{beside[index]}' there. The model's are used; "
        f"give --labels {file} for the others."
    )


def _fitting(paths: list[Path], class_count: int) -> Iterator[tuple[list[str], Path]]:
    for path in paths:
        with contextlib.suppress(InputError):
            names = fit_labels(read_label_file(path), class_count)
            if names and not all(map(_PLACEHOLDER.fullmatch, names)):
                yield names, path


def read_label_file(path: Path) -> list[str]:
    """Lobe lists the classes under the name of the output that they belong to."""
    if path.name == "signature.json":
        match read_structure(path):
            case {"classes": {"Label": names}}:
                return labels_in(names, str(path))
    return read_labels(path)


def _agree(first: list[str], second: list[str]) -> bool:
    return len(_differences(first, second)) <= _RESPELT_SHARE * len(first)


def _differences(first: list[str], second: list[str]) -> list[int]:
    """`tench` and `n01440764 tench, Tinca tinca` are one name."""
    words = (
        [set(re.findall(r"[^\W_]+", n.casefold())) for n in names] for names in (first, second)
    )
    return [i for i, (a, b) in enumerate(zip(*words, strict=True)) if not (a <= b or b <= a)]
