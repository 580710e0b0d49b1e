"""Each model file's per-class figures and confusion matrix."""

import heapq
from collections.abc import Sequence

from edge.records.results import Accuracy, ClassScores
from edge.report.page.entries import Entry, one_per_file
from edge.report.parts import Columns, Sheet, Table, tabulate

# A larger matrix cannot be read, so the weakest classes and the commonest mistakes stand for it.
_MOST_CLASSES = 20
_OTHER = "(another class)"

_FIGURES: Columns[ClassScores] = {
    "Images": lambda it: f"{it.support:,}",
    "Precision": lambda it: f"{it.precision:.1%}",
    "Recall": lambda it: f"{it.recall:.1%}",
    "F1": lambda it: f"{it.f1:.3f}",
    "AP": lambda it: f"{it.average_precision:.3f}",
    "Confidence": lambda it: f"{it.mean_confidence:.1%}",
}


def class_sheets(entries: Sequence[Entry]) -> list[Sheet]:
    return [
        _sheet(entry.file_name, accuracy)
        for entry in one_per_file(entries)
        if (accuracy := entry.row.accuracy) and accuracy.per_class
    ]


def _sheet(title: str, accuracy: Accuracy) -> Sheet:
    classes, confusion = accuracy.per_class, accuracy.confusion or []
    labels = [*(scores.label for scores in classes), _OTHER]
    aside = f"top-1 {accuracy.top1:.1%}"
    if len(classes) > _MOST_CLASSES:
        weakest = heapq.nsmallest(_MOST_CLASSES, classes, key=lambda scores: scores.f1)
        table = _class_table(f"The {_MOST_CLASSES} weakest of {len(classes)} classes", weakest)
        return Sheet(title, aside, table + _mistakes(labels, confusion))
    shares = [[(count, count / (sum(row) or 1)) for count in row] for row in confusion]
    columns = labels[: len(confusion[0])] if confusion else []
    return Sheet(title, aside, _class_table("By class", classes), columns, shares)


def _class_table(title: str, classes: Sequence[ClassScores]) -> list[Table]:
    return tabulate(title, classes, {"Class": lambda it: it.label}, _FIGURES)


def _mistakes(labels: Sequence[str], confusion: Sequence[Sequence[int]]) -> list[Table]:
    mistakes = (
        (count, labels[true], labels[predicted])
        for true, row in enumerate(confusion)
        for predicted, count in enumerate(row)
        if count and predicted != true
    )
    return tabulate(
        "The commonest mistakes",
        heapq.nlargest(_MOST_CLASSES, mistakes, key=lambda mistake: mistake[0]),
        {"True class": lambda it: it[1], "Taken for": lambda it: it[2]},
        {"Images": lambda it: f"{it[0]:,}"},
    )
