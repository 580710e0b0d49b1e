"""What classifiers get wrong: their scores, their surest mistakes and their classes."""

import heapq
from collections.abc import Sequence

from edge.records.results import MAX_MISTAKES, Accuracy, ClassScores, Mistake
from edge.report.columns import TOP1
from edge.report.page.entries import Entry, one_per_file
from edge.report.page.gallery import MOST_FILES, MOST_PHOTOS, PHOTOS_HINT, Album, Gallery, Picture
from edge.report.parts import Columns, Sheet, Table, tabulate
from edge.report.text import percent

# A larger matrix cannot be read, so the weakest classes and the commonest mistakes stand for it.
_MOST_CLASSES = 20
_OTHER = "(another class)"

_CLASS_FIGURES: Columns[ClassScores] = {
    "Images": lambda it: f"{it.support:,}",
    "Precision": lambda it: f"{it.precision:.1%}",
    "Recall": lambda it: f"{it.recall:.1%}",
    "F1": lambda it: f"{it.f1:.3f}",
    "AP": lambda it: f"{it.average_precision:.3f}",
    "Confidence": lambda it: f"{it.mean_confidence:.1%}",
}


def accuracy_tables(entries: Sequence[Entry]) -> list[Table]:
    scored = [(it, it.row.accuracy) for it in one_per_file(entries) if it.row.accuracy]
    overall = tabulate(
        "By model file",
        scored,
        {"Model": lambda it: it[0].file_name},
        {
            "Correct": lambda it: f"{it[1].correct:,} of {it[1].total:,}",
            TOP1.heading: lambda it: TOP1.cell(it[0].row),
            "Top-5": lambda it: percent(it[1].top5) if len(it[1].per_class) > 5 else None,
            "Macro F1": lambda it: f"{it[1].macro_f1:.3f}",
            "mAP": lambda it: f"{it[1].map:.3f}",
        },
        "The range after top-1 is its 95% interval. mAP is how well each class's score ranks "
        "that class's images above the rest.",
    )
    by_threshold = tabulate(
        "Ignoring answers under a confidence",
        [(entry, each) for entry, accuracy in scored for each in accuracy.thresholds],
        {"Model": lambda it: it[0].file_name},
        {
            "Threshold": lambda it: f"{it[1].confidence:g}",
            "Answered": lambda it: percent(it[1].coverage),
            "Right": lambda it: None if it[1].accuracy is None else percent(it[1].accuracy),
            "Wrong answers": lambda it: f"{it[1].answered - it[1].correct:,}",
        },
        "Answered is a share of all the images, and Right a share of those answered.",
    )
    return overall + by_threshold


def mistake_tables(entries: Sequence[Entry], has_photos: bool) -> list[Table]:
    hint = "" if has_photos else f" {PHOTOS_HINT}"
    names: Columns[Mistake] = {
        "Image": lambda it: it.image,
        "True class": lambda it: it.label,
        "Taken for": lambda it: it.predicted,
    }
    figures: Columns[Mistake] = {"Confidence": lambda it: percent(it.confidence)}
    note = f"The JSON lists up to {MAX_MISTAKES:,} for every model file.{hint}"
    return [
        table
        for entry, mistakes in _surest(entries)
        for table in tabulate(
            f"The most confident mistakes of {entry.file_name}", mistakes, names, figures, note
        )
    ]


def mistake_galleries(title: str, entries: Sequence[Entry], album: Album) -> list[Gallery]:
    return [
        Gallery(
            title,
            heading=f"Mistakes of {entry.file_name}",
            pictures=[
                Picture(
                    each.image,
                    f"{each.label}, taken for {each.predicted} at {percent(each.confidence)}",
                    album.labelled(each.image),
                )
                for each in mistakes
                if each.image
            ],
        )
        for entry, mistakes in _surest(entries)
    ]


def _surest(entries: Sequence[Entry]) -> list[tuple[Entry, list[Mistake]]]:
    named = (
        (entry, [each for each in accuracy.mistakes[:MOST_PHOTOS] if each.image])
        for entry in one_per_file(entries)
        if (accuracy := entry.row.accuracy)
    )
    return [(entry, mistakes) for entry, mistakes in named if mistakes][:MOST_FILES]


def class_sheets(entries: Sequence[Entry]) -> list[Sheet]:
    return [
        _sheet(entry.file_name, TOP1.phrase(entry.row), accuracy)
        for entry in one_per_file(entries)
        if (accuracy := entry.row.accuracy) and accuracy.per_class
    ]


def _sheet(title: str, aside: str, accuracy: Accuracy) -> Sheet:
    classes, confusion = accuracy.per_class, accuracy.confusion or []
    labels = [*(scores.label for scores in classes), _OTHER]
    if len(classes) > _MOST_CLASSES:
        weakest = heapq.nsmallest(_MOST_CLASSES, classes, key=lambda scores: scores.f1)
        table = _class_table(f"The {_MOST_CLASSES} weakest of {len(classes)} classes", weakest)
        return Sheet(title, aside, table + _mistakes(labels, confusion))
    shares = [[(count, count / (sum(row) or 1)) for count in row] for row in confusion]
    columns = labels[: len(confusion[0])] if confusion else []
    return Sheet(title, aside, _class_table("By class", classes), columns, shares)


def _class_table(title: str, classes: Sequence[ClassScores]) -> list[Table]:
    return tabulate(title, classes, {"Class": lambda it: it.label}, _CLASS_FIGURES)


def _mistakes(labels: Sequence[str], confusion: Sequence[Sequence[int]]) -> list[Table]:
    mistakes = (
        (count, labels[true], labels[predicted])
        for true, row in enumerate(confusion)
        for predicted, count in enumerate(row)
        if count and predicted != true
    )
    return tabulate(
        "The commonest mistakes",
        heapq.nlargest(_MOST_CLASSES, mistakes, key=lambda it: (it[0], it[2] != _OTHER)),
        {"True class": lambda it: it[1], "Taken for": lambda it: it[2]},
        {"Images": lambda it: f"{it[0]:,}"},
    )
