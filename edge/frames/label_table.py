"""A table of images and their labels: which columns hold what, and which files the rows mean."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from edge.errors import InputError
from edge.frames.detection_set import set_images
from edge.frames.listing import check_count, image_names, images_in, is_image_name, spread
from edge.frames.splits import FOR_SCORING, Split, split_begun, split_called, split_mentioned
from edge.parsing.user_file import DELIMITERS, Cells, Table, cell_at, read_text
from edge.wording import counted, some_of

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_MB = 100

_NOT_TEXT = (
    "Give a folder with a subfolder per class, or save the table of files and labels as "
    "'CSV UTF-8'."
)
# Headings are compared in lower case, by their letters and digits. The best come first.
_LABEL_HEADINGS = (
    *("label", "labels", "labelname", "classname", "class", "classlabel", "truelabel"),
    *("groundtruth", "category", "target", "species", "breed", "labelid", "classid"),
)
_ID_HEADINGS = ("filename", "file", "imageid", "imagename", "image", "idcode", "id")
_COUNTER_HEADINGS = ("", "unnamed0", "index")
_SPLIT_HEADINGS = ("split", "set", "subset", "dataset", "partition", "usage", "phase", "fold")
# A column of yes and no: the split of a yes, and that of a no.
_FLAG_HEADINGS: dict[str, tuple[Split, Split]] = {
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), ("validation", "training")),
    **dict.fromkeys(("istest", "istesting"), ("test", "training")),
    **dict.fromkeys(("istrain", "istraining", "istrainingimage"), ("training", "test")),
}
_TOTALS = ("total", "totals", "grand total", "sum", "count")
_YES = frozenset(("1", "1.0", "1,0", "true", "yes", "y", "x", "wahr", "vrai", "verdadero"))
_NO = frozenset(("0", "0.0", "0,0", "false", "no", "n", "", "falsch", "faux", "falso"))


class TableLabels(NamedTuple):
    labels: dict[str, str]  # by file, relative to the table
    classes: list[str]  # sorted, those of the other splits included
    notes: list[str]


class _Entry(NamedTuple):
    line: int
    name: str
    labels: tuple[str, ...]


def read_label_table(path: Path, splits: Sequence[Split] = FOR_SCORING) -> TableLabels:
    """If the table has a split column, only the first of `splits` that has labels is kept."""
    images = _ImagesBeside(path)
    layout = _layout(path, images)
    parts, notes = _parts(path, layout)
    split = next((s for s in splits if any(e.labels for e in parts[s])), None)
    split = split or next(s for s in splits if parts[s])
    entries = parts[split]
    if layout.split_columns:
        total = sum(map(len, parts.values()))
        notes.append(
            f"{path.name}: used its {counted(len(entries), f'{split} row')}, of {total:,}."
            if len(entries) < total
            else f"{path.name} has only {split} rows, so all were used."
        )
    files = images.files([entry.name for entry in entries], split)
    labels = _one_label_each(path, entries, files)
    if repeats := len(entries) - len(labels):
        notes.append(f"{path.name}: left out {counted(repeats, 'repeated row')}.")
    classes = {label for part in parts.values() for entry in part for label in entry.labels}
    classes |= set(layout.class_columns.values())
    return TableLabels(labels, sorted(classes), notes)


def _parts(path: Path, layout: "_Layout") -> tuple[dict[Split, list[_Entry]], list[str]]:
    """The entries of each split, and a note on the rows that are no entries."""
    parts: dict[Split, list[_Entry]] = defaultdict(list)
    skipped = first_skipped = count = 0
    for line, cells in layout.body():
        name = cell_at(cells, layout.file_column).replace("\\", "/").removeprefix("./")
        is_id = layout.has_ids and name.lower() not in ("", *_TOTALS)
        if not (is_id or is_image_name(name)):
            skipped += 1
            first_skipped = first_skipped or line
            continue
        parts[layout.split_of(cells)].append(_Entry(line, name, layout.labels_of(cells)))
        check_count(path, count := count + 1)
    note = (
        f"{path.name}: left out {counted(skipped, 'row')} with no image file, "
        f"starting on line {first_skipped}."
    )
    return parts, [note] if skipped else []


def _one_label_each(path: Path, entries: list[_Entry], files: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for (line, name, given), file in zip(entries, files, strict=True):
        if not given:
            raise InputError(f"{path}, line {line}: {name} has no label. Add one or drop the row.")
        for label in given:
            if labels.setdefault(file, label) != label:
                raise InputError(
                    f"{path}, line {line}: {name} is both '{labels[file]}' and '{label}'. "
                    "Give each image one label."
                )
    return labels


@dataclass(frozen=True)
class _Layout:
    table: Table
    header: Cells
    file_column: int
    has_ids: bool  # the files are named without their suffixes
    split_columns: list[int]
    label_column: int | None
    class_columns: dict[int, str]  # in place of a label column, one of 0 and 1 for each class

    def body(self) -> Iterator[tuple[int, Cells]]:
        """The rows below the title and the header."""
        has_begun = False
        for line, cells in self.table.rows():
            if any(map(self._has_swallowed_rows, cells)):
                raise InputError(
                    f"{self.table.source}: a quote opened above line {line} is not closed. "
                    "Close it."
                )
            if cells == self.header:
                has_begun = True
            elif has_begun or (not self.header and sum(map(bool, cells)) > 1):
                has_begun = True
                yield line, cells

    def labels_of(self, cells: Cells) -> tuple[str, ...]:
        if self.label_column is None:
            columns = self.class_columns.items()
            return tuple(name for c, name in columns if cell_at(cells, c).lower() in _YES)
        label = cell_at(cells, self.label_column)
        return (label.replace("\N{NO-BREAK SPACE}", " "),) if label else ()

    def split_of(self, cells: Cells) -> Split:
        found: list[Split] = []
        for column in self.split_columns:
            value = cell_at(cells, column)
            if flag := _FLAG_HEADINGS.get(_heading(self.header, column)):
                found.append(flag[0] if value.lower() in _YES else flag[1])
            else:
                found.append(split_begun(value) or "unassigned")
        return min(found, key=FOR_SCORING.index, default="unassigned")

    def _has_swallowed_rows(self, cell: str) -> bool:
        parts = (p for line in cell.splitlines()[1:] for p in line.split(self.table.delimiter))
        return any(self.has_ids or is_image_name(part) for part in parts)


def _layout(path: Path, images: "_ImagesBeside") -> _Layout:
    text = read_text(path, MAX_MB, _NOT_TEXT)
    for is_file in (is_image_name, images.has):
        table, entries = _split_into_entries(path, text, is_file)
        if entries:
            break
    else:
        raise InputError(
            f"{path} has no row with an image file and a label. Write one such as "
            "`photos/001.jpg,cat` for each image, and keep the images in or below its folder."
        )
    rows = table.first_rows()
    above = [row for row in rows[: rows.index(entries[0])] if sum(map(bool, row)) > 1]
    headed = [
        row for row in above if _column_headed(row, _LABEL_HEADINGS + _ID_HEADINGS) is not None
    ]
    header = (headed or above or [[]])[-1]
    filled = [c for c in range(max(map(len, entries))) if any(cell_at(r, c) for r in entries)]
    file_column = _file_column(header, entries, filled, is_file)
    others = [c for c in range(max(len(header), filled[-1] + 1)) if c != file_column]
    label_column = _column_headed(header, _LABEL_HEADINGS, but=file_column)
    split_columns = [c for c in others if c != label_column and _is_split(path, header, entries, c)]
    if split_columns == others:  # a class may be called `train`
        split_columns = [c for c in others if _heading(header, c) in ("split", *_FLAG_HEADINGS)]
    others = [c for c in others if c not in split_columns]
    class_columns = _class_columns(header, entries, others) if label_column is None else {}
    choices = [c for c in others if c in filled]
    if header and len(choices) > 1:
        choices = [c for c in choices if _heading(header, c) not in _COUNTER_HEADINGS]
    if label_column is None and not class_columns and len(choices) == 1:
        label_column = choices[0]
    if (label_column is None and not class_columns) or (header and filled[-1] >= len(header)):
        raise InputError(
            f"{path} does not show which column holds the class. Head the right one `label`, "
            f"and put quotes around a label with '{table.delimiter}' in it. With a column for "
            "each class, fill those with 0 and 1, and remove the others."
        )
    has_ids = is_file is not is_image_name
    return _Layout(table, header, file_column, has_ids, split_columns, label_column, class_columns)


def _split_into_entries(
    path: Path, text: str, is_file: Callable[[str], bool]
) -> tuple[Table, list[Cells]]:
    """The table, and those of its first rows that hold a file and something more."""

    def is_entry(cells: Cells) -> bool:
        return sum(map(bool, cells)) > 1 and any(map(is_file, cells))

    def fit(rows: list[Cells]) -> tuple[int, int]:
        # A mark inside the names can split every entry too, but it does not split the header.
        return sum(map(is_entry, rows)), sum(len(cells) > 1 for cells in rows)

    delimiters = DELIMITERS + (" " if path.suffix.lower() == ".txt" else "")
    table = Table.best(text, str(path), fit, delimiters)
    return table, list(filter(is_entry, table.first_rows()))


def _file_column(
    header: Cells, entries: list[Cells], columns: list[int], is_file: Callable[[str], bool]
) -> int:
    """Where ids are numbers, so may the labels and the row numbers be: the heading decides."""
    files = {c: len(set(filter(is_file, (cell_at(row, c) for row in entries)))) for c in columns}
    headed = _column_headed(header, _ID_HEADINGS)
    if is_file is not is_image_name and headed is not None and files.get(headed):
        return headed
    return max(columns, key=files.__getitem__)


def _is_split(path: Path, header: Cells, entries: list[Cells], column: int) -> bool:
    heading = _heading(header, column)
    values = sorted({cell_at(row, column) for row in entries} - {""})
    # Under another heading, `train station` and `test tube` are classes.
    spelled = split_begun if heading.endswith(_SPLIT_HEADINGS) else split_called
    known = [value for value in values if spelled(value)]
    if heading in _FLAG_HEADINGS:
        return all(value.lower() in _YES | _NO for value in values)
    if heading == "split" and values and not known:
        raise InputError(
            f"{path}: its `{header[column]}` column holds {some_of(values, 3)}, which do not show "
            "the test rows. Write train, valid or test there, or give the column another heading."
        )
    if heading.endswith(_SPLIT_HEADINGS):
        return bool(known) or heading == "split"
    return bool(known) and known == values


def _class_columns(header: Cells, entries: list[Cells], columns: list[int]) -> dict[int, str]:
    """The columns of a one-hot table, with their classes."""
    named = [c for c in columns if cell_at(header, c)]
    flags = [c for c in named if all(cell_at(row, c).lower() in _YES | _NO for row in entries)]
    rest = {_heading(header, c) for c in named if c not in flags}
    is_one_hot = len(flags) > 1 and rest <= {*_COUNTER_HEADINGS, *_ID_HEADINGS}
    return {c: header[c] for c in flags} if is_one_hot else {}


def _heading(header: Cells, column: int) -> str:
    return "".join(filter(str.isalnum, cell_at(header, column).lower()))


def _column_headed(header: Cells, wanted: Sequence[str], but: int | None = None) -> int | None:
    columns = {_heading(header, c): c for c in reversed(range(len(header))) if c != but}
    return next((columns[heading] for heading in wanted if heading in columns), None)


class _ImagesBeside:
    """Finds the files that a table names without their suffix, or without their folder."""

    def __init__(self, table: Path):
        self._table = table

    def has(self, name: str) -> bool:
        return bool(self._matches(name.replace("\\", "/")))

    def files(self, names: list[str], split: Split) -> list[str]:
        """A name that no file has stays as it is, to be reported as a missing image."""
        folder = self._table.parent
        if any(is_image_name(name) and os.path.exists(folder / name) for name in names):  # noqa: PTH110
            return names
        found = [self._find(name, split) for name in names]
        if not any(found):
            raise InputError(
                f"none of the images in {self._table} exists; the first would be "
                f"{folder / names[0]}. Write their paths relative to the table."
            )
        return [file or name for file, name in zip(found, names, strict=True)]

    def _find(self, name: str, split: Split) -> str | None:
        """Training and test images are often numbered alike, in folders named for their split."""
        own = split_mentioned(self._table.stem) if split == "unassigned" else split
        folders = {file: split_mentioned(file.rpartition("/")[0]) for file in self._matches(name)}
        files = [file for file, held in folders.items() if held == own and own] or [
            file
            for file, held in folders.items()
            if split != "unassigned" or {held, own} != {"training", "test"}
        ]
        if len(files) > 1:
            raise InputError(
                f"{self._table}: {name} could be {files[0]} or {files[1]}. "
                "Write each image's path, or move the table into the folder of its images."
            )
        return files[0] if files else None

    def _matches(self, name: str) -> list[str]:
        """The files whose path ends with the name, or that the name ends with."""
        has_suffix = is_image_name(name)
        stem = _without_suffix(name) if has_suffix else name
        alike = self._by_stem.get(_stem_key(stem), [])
        matches = []
        for file in alike:
            written = file if has_suffix else _without_suffix(file)
            if f"/{written}".endswith(f"/{name}") or name.endswith(f"/{written}"):
                matches.append(file)
        return matches if matches or has_suffix or "/" in name else alike

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for name in image_names(self._table.parent):
            files[_stem_key(_without_suffix(name))].append(name)
        return files


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0]


def _stem_key(stem: str) -> str:
    """Excel saves the id 007 as 7, and pandas may save it as 7.0."""
    name = stem.rpartition("/")[2]
    number = re.fullmatch(r"([0-9]+)(\.0)?", name)
    return number[1].lstrip("0") or "0" if number else name


def images_of(source: Path, most: int) -> list[Path] | None:
    """Images from all over a folder or a labelled set, or the one named. None for other files."""
    names = image_names(source) if source.is_dir() else []
    if not names and (paths := set_images(source)):
        return spread(paths, most)
    if source.is_dir():
        root, names = source, names or images_in(source)
    elif source.suffix.lower() in TABLE_SUFFIXES:
        root, names = source.parent, list(read_label_table(source).labels)
    else:
        return [source] if is_image_name(source.name) else None
    return [root / name for name in spread(names, most)]
