"""The tables of a run's own figures, and each model file's classes."""

import heapq
from collections.abc import Callable, Sequence
from functools import partial

from edge.analyse.ranking import Factor, fp32_over_int8
from edge.records.raw import Stages
from edge.records.results import MAX_MISTAKES, Accuracy, ClassScores, Document, Interval, Latency
from edge.report.columns import CONDITIONS, RESULTS, TEMPERATURE, TOP1, Column, status, value_at
from edge.report.page.entries import Entry, by_pace, one_per_file
from edge.report.parts import Cell, Columns, Sheet, Table, tabulate
from edge.report.text import figure, pace, percent

NAMES: Columns[Entry] = {"#": lambda it: str(it.number), "Variant": lambda it: it.name}
# For a table that has no status column.
FLAGGED_NAMES: Columns[Entry] = {
    **NAMES,
    "Variant": lambda it: Cell(it.name, "" if it.row.status == "ok" else f"({it.row.status})"),
}

# A larger matrix cannot be read, so the weakest classes and the commonest mistakes stand for it.
_MOST_CLASSES = 20
_MOST_IMAGES = 5
_OTHER = "(another class)"

_CLASS_FIGURES: Columns[ClassScores] = {
    "Images": lambda it: f"{it.support:,}",
    "Precision": lambda it: f"{it.precision:.1%}",
    "Recall": lambda it: f"{it.recall:.1%}",
    "F1": lambda it: f"{it.f1:.3f}",
    "AP": lambda it: f"{it.average_precision:.3f}",
    "Confidence": lambda it: f"{it.mean_confidence:.1%}",
}


def _cells(columns: Sequence[Column]) -> Columns[Entry]:
    def cell(column: Column, entry: Entry) -> Cell | None:
        return column.cell(entry.row)

    return {column.heading: partial(cell, column) for column in columns}


def _percent(entry: Entry, path: str) -> str | None:
    share = value_at(entry.row, path)
    return None if share is None else percent(share)


def cost_tables(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {**_cells(RESULTS), "Status": lambda it: status(it.row.status)}
    return [
        table
        for fps, group in by_pace(entries).items()
        for table in tabulate(f"At {pace(fps)}", group, NAMES, figures, _pace_note(fps))
    ]


def int8_tables(document: Document, entries: Sequence[Entry]) -> list[Table]:
    savings = {id(each.other): each for each in fp32_over_int8(document, "energy")}
    slowdowns = {id(each.other): each for each in fp32_over_int8(document, "throughput")}
    shown = [
        entry
        for entry in entries
        if id(entry.row) in slowdowns or (entry.row.int8 and entry.row.fps is None)
    ]
    figures: Columns[Entry] = {
        "Less energy": lambda it: _times(savings.get(id(it.row)), inverse=False),
        "Faster": lambda it: _times(slowdowns.get(id(it.row)), inverse=True),
        "Agreement": lambda it: _percent(it, "int8.agreement"),
        "Accuracy kept": lambda it: _percent(it, "int8.kept"),
        "Verdict": lambda it: status(it.row.int8.verdict) if it.row.int8 else None,
    }
    note = (
        "Against the same network in FP32, on the same runtime and threads, with 95% intervals. "
        "Below 1×, INT8 is the worse. It passes if it keeps 99% of FP32's accuracy."
    )
    return tabulate("What INT8 gained", shown, NAMES, figures, note)


def latency_tables(entries: Sequence[Entry]) -> list[Table]:
    def column(group: str, name: str) -> Callable[[Entry], str]:
        return lambda it: figure(getattr(getattr(it.row, group), name))

    timed = [entry for entry in entries if entry.row.latency_ms and entry.row.stages_ms]
    figures = {name: column("latency_ms", name) for name in Latency.__struct_fields__}
    figures |= {name: column("stages_ms", name) for name in Stages.__struct_fields__}
    return tabulate("Frame to label, and each stage's median, in ms", timed, FLAGGED_NAMES, figures)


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
        "The range after top-1 is its 95% interval.",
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
    return overall + by_threshold + _wrong_images(scored)


def _wrong_images(scored: Sequence[tuple[Entry, Accuracy]]) -> list[Table]:
    return tabulate(
        "The most confident mistakes",
        [
            (entry, mistake)
            for entry, accuracy in scored
            for mistake in accuracy.mistakes[:_MOST_IMAGES]
            if mistake.image
        ],
        {
            "Model": lambda it: it[0].file_name,
            "Image": lambda it: it[1].image,
            "True class": lambda it: it[1].label,
            "Taken for": lambda it: it[1].predicted,
        },
        {"Confidence": lambda it: percent(it[1].confidence)},
        f"Up to {_MOST_IMAGES} for each model file. The JSON lists up to {MAX_MISTAKES:,}.",
    )


def soak_tables(entries: Sequence[Entry]) -> list[Table]:
    soaked = [(entry, entry.row.soak) for entry in entries if entry.row.soak]
    return tabulate(
        "Cold against sustained",
        soaked,
        {"#": lambda it: str(it[0].number), "Variant": lambda it: it[0].name},
        {
            "Cold img/s": lambda it: figure(it[1].cold_ips),
            "Sustained img/s": lambda it: figure(it[1].sustained_ips),
            "Kept": lambda it: percent(it[1].sustained_ips / it[1].cold_ips),
            "Hottest °C": lambda it: TEMPERATURE.cell(it[0].row),
            "First throttled": lambda it: (
                "not seen" if (after_s := it[1].throttled_after_s) is None else f"{after_s:.0f} s"
            ),
        },
    )


def condition_tables(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {**_cells(CONDITIONS), "SHA-256": lambda it: it.row.sha256[:8]}
    note = "Set-up is loading and warm-up, outside the windows. CPU: 100% is one core."
    return tabulate("Each variant's windows", entries, NAMES, figures, note)


def _pace_note(fps: float | None) -> str:
    frames = (
        "Flat out, on frames held in memory."
        if fps is None
        else "A paced stream: J/img includes capture and the idle time between frames."
    )
    return f"{frames} ± is a 95% interval across rounds. MB is peak resident memory."


def _times(factor: Factor | None, inverse: bool) -> Cell | None:
    if factor is None:
        return None
    times = factor.times
    if inverse:
        times = Interval(
            1 / times.value, times.high and 1 / times.high, times.low and 1 / times.low
        )
    span = "" if times.low is None else f"({times.low:.2f}–{times.high:.2f})"
    is_worse = times.value < 1 and not factor.is_tie
    return Cell(f"{times.value:.2f}×", span, "bad" if is_worse else "")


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
        heapq.nlargest(_MOST_CLASSES, mistakes, key=lambda mistake: mistake[0]),
        {"True class": lambda it: it[1], "Taken for": lambda it: it[2]},
        {"Images": lambda it: f"{it[0]:,}"},
    )
