"""What detectors get wrong: their mAP, by class too, and their boxes on a few photos."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from edge.records.detection import ClassDetection, Detection, ShownPhoto
from edge.records.raw import RawRun
from edge.report.columns import MAP, MAP50
from edge.report.page.entries import Entry, one_per_file
from edge.report.page.gallery import MOST_FILES, MOST_PHOTOS, PHOTOS_HINT, Album, Gallery, Picture
from edge.report.parts import Columns, Sheet, Table, tabulate
from edge.report.text import percent
from edge.tasks.detect import DEFAULT_THRESHOLD

_MOST_CLASSES = 100  # COCO's 80 are shown whole
_MOST_BOXES = 20

_CLASS_FIGURES: Columns[ClassDetection] = {
    "Objects": lambda it: f"{it.objects:,}",
    MAP.heading: lambda it: percent(it.map),
    MAP50.heading: lambda it: percent(it.map50),
}


def map_tables(entries: Sequence[Entry]) -> list[Table]:
    return tabulate(
        "mAP by model file",
        _scored(entries),
        {"Model": lambda it: it[0].file_name},
        {
            MAP.heading: lambda it: MAP.cell(it[0].row),
            MAP50.heading: lambda it: MAP50.cell(it[0].row),
            "Images": lambda it: f"{it[1].images:,}",
            "Objects": lambda it: f"{sum(each.objects for each in it[1].per_class):,}",
        },
        "mAP is COCO's, over overlaps from 50 to 95%, with its 95% interval. "
        "mAP 50 counts a box that overlaps its object by half.",
    )


def class_sheets(entries: Sequence[Entry]) -> list[Sheet]:
    return [
        Sheet(entry.file_name, MAP.phrase(entry.row), _class_table(scores.per_class))
        for entry, scores in _scored(entries)
        if scores.per_class
    ]


def _scored(entries: Sequence[Entry]) -> list[tuple[Entry, Detection]]:
    return [(it, it.row.detection) for it in one_per_file(entries) if it.row.detection]


def _class_table(classes: Sequence[ClassDetection]) -> list[Table]:
    weakest = sorted(classes, key=lambda it: (it.map, -it.objects))[:_MOST_CLASSES]
    title = (
        "mAP by class, the weakest first"
        if len(weakest) == len(classes)
        else f"The {_MOST_CLASSES} weakest of {len(classes):,} classes"
    )
    note = "A class with only a few objects has a rough figure."
    return tabulate(title, weakest, {"Class": lambda it: it.label}, _CLASS_FIGURES, note)


def box_galleries(
    title: str, raw: RawRun, entries: Sequence[Entry], album: Album | None
) -> list[Gallery]:
    photos = {each.model: each.boxes.photos for each in raw.evaluations if each.boxes}
    shown = [(it, photos[it.model]) for it in one_per_file(entries) if photos.get(it.model)]
    note = f"Found with {DEFAULT_THRESHOLD:.0%} confidence or more. Up to {_MOST_BOXES} are drawn."
    if not album:
        note += f" Each frame stands for a whole photo. {PHOTOS_HINT}"
    return [
        Gallery(
            title,
            heading=f"Boxes of {entry.file_name}",
            pictures=[_picture(photo, album) for photo in own[:MOST_PHOTOS]],
            note=note,
        )
        for entry, own in shown[:MOST_FILES]
    ]


def _picture(photo: ShownPhoto, album: Album | None) -> Picture:
    boxes = sorted(photo.boxes, key=lambda it: -it.confidence)
    counts = Counter(box.label for box in boxes)
    found = ", ".join(f"{label} ×{n}" if n > 1 else label for label, n in counts.items())
    image = album.photo(photo.file) if album else None
    return Picture(PurePath(photo.file).name, found or "nothing found", image, boxes[:_MOST_BOXES])
