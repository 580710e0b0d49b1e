"""A CSV of image files and their labels, as spreadsheets and scripts write it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from edge.config.user_file import read_utf8
from edge.errors import InputError
from edge.frames.listing import MAX_IMAGES, is_image_name

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_MB = 100
MAX_LINE_CHARACTERS = 50_000

_DELIMITERS = ",;\t|"
_PROBED_ROWS = 100
_NOT_TEXT = (
    "Give a folder with a subfolder per class, or save the table of files and labels as "
    "'CSV UTF-8'."
)
_LABEL_HEADERS = (
    *("label", "labels", "labelname", "classname", "class", "classlabel", "truelabel"),
    *("groundtruth", "category", "target", "species", "labelid", "classid"),
)

Row = tuple[int, list[str]]  # its line, and its cells


def read_label_table(path: Path) -> tuple[dict[str, str], list[str]]:
    """Each file's label, and notes on the rows that were left out."""
    text = read_utf8(path, MAX_MB, _NOT_TEXT)
    delimiter, file_column, label_column, header = _layout(path, text)
    labels: dict[str, str] = {}
    skipped, repeats = [], 0
    for line, cells in _rows(path, text, delimiter):
        if any(_has_swallowed_rows(cell, delimiter) for cell in cells):
            raise InputError(f"{path}: a quote opened above line {line} is not closed. Close it.")
        name, label = (_cell(cells, column) for column in (file_column, label_column))
        if not is_image_name(name):
            if labels and cells != header:
                skipped.append(line)
            continue
        name = name.replace("\\", "/").removeprefix("./")
        if not label:
            raise InputError(f"{path}, line {line}: {name} has no label. Add one or drop the row.")
        repeats += name in labels
        if labels.setdefault(name, label) != label:
            raise InputError(
                f"{path}, line {line}: {name} is both '{labels[name]}' and '{label}'. "
                "Give each image one label."
            )
        if len(labels) > MAX_IMAGES:
            raise InputError(f"{path} lists over {MAX_IMAGES:,} images, the limit. Use a subset.")
    notes = [f"{path.name}: {repeats:,} repeated rows count once."] if repeats else []
    if skipped:
        notes.append(
            f"{path.name}: left out {len(skipped):,} rows that name no image file, "
            f"the first on line {skipped[0]}."
        )
    return labels, notes


def _lines(path: Path, text: str) -> Iterator[str]:
    for number, line in enumerate(re.finditer(r"[^\r\n]*(\r\n?|\n|\Z)", text), 1):
        if line.end() - line.start() > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Write a line for each image, with its file and label."
            )
        yield line[0]


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(_lines(path, text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not (cells[0] == "#" or cells[0].startswith("# ")):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None


def _layout(path: Path, text: str) -> tuple[str, int, int, list[str]]:
    """The delimiter, the columns of file and label, and the header if there is one."""
    start = text[: 1000 * _PROBED_ROWS]
    delimiters = _DELIMITERS + " " * (path.suffix.lower() == ".txt")
    probes = {
        d: [cells for _, cells in islice(_rows(path, start, d), _PROBED_ROWS)] for d in delimiters
    }
    delimiter = max(probes, key=lambda d: _fit(probes[d]))
    rows = probes[delimiter]
    entries = list(filter(_is_entry, rows))
    if not entries:
        raise InputError(
            f"{path} has no row with an image file and a label. Write one such as "
            "`photos/001.jpg,cat` for each image, with the file's extension."
        )
    width = max(map(len, entries))
    filled = [column for column in range(width) if any(_cell(row, column) for row in entries)]
    file_column = max(filled, key=lambda c: sum(is_image_name(_cell(row, c)) for row in entries))
    filled.remove(file_column)
    above = [row for row in rows[: rows.index(entries[0])] if _cell(row, file_column)]
    header = above[-1] if above else []
    names = ["".join(filter(str.isalnum, cell.lower())) for cell in header]
    named = [names.index(n) for n in _LABEL_HEADERS if n in names and names[file_column] != n]
    choices = named[:1] or filled
    if len(choices) > 1 or (len(header) > 1 and filled[-1] >= len(header)):
        raise InputError(
            f"{path} has several columns that could hold the class. Head the right one `label`, "
            f"and put quotes around a label with '{delimiter}' in it."
        )
    return delimiter, file_column, choices[0], header


def _fit(rows: list[list[str]]) -> tuple[int, int]:
    """A mark inside the names can split every entry too, but it does not split the header."""
    return sum(map(_is_entry, rows)), sum(len(cells) > 1 for cells in rows)


def _has_swallowed_rows(cell: str, delimiter: str) -> bool:
    lines = cell.splitlines()[1:]
    return any(is_image_name(part) for line in lines for part in line.split(delimiter))


def _is_entry(cells: list[str]) -> bool:
    return any(map(is_image_name, cells)) and sum(map(bool, cells)) > 1


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
