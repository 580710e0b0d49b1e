"""Reads the files that users write, bounded in size: text, and tables as spreadsheets save them."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Self

from msgspec import Struct

from edge.errors import InputError, explained

MB = 1_000_000
# What exporters call the settings that they leave beside a model.
TRANSFORMERS_FILE = "preprocessor_config.json"
TIMM_FILE = "config.json"
ULTRALYTICS_FILE = "metadata.yaml"

DELIMITERS = ",;\t|"
MAX_LINE_CHARACTERS = 50_000

_PROBED_ROWS = 100
_PROBED_CHARACTERS = 100_000

Cells = list[str]


def read_bounded(path: Path, limit_mb: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            content = b"" if size > limit_mb * MB else file.read((size or limit_mb * MB) + 1)
    except OSError as error:
        raise InputError(explained(error, "read", path)) from None
    if max(size, len(content)) > limit_mb * MB:
        raise InputError(
            f"{path} is over the limit of {limit_mb} MB for such a file. Is it the right one?"
        )
    return content


def as_text(content: bytes) -> str:
    """UTF-8, or what Notepad and Excel also save: UTF-16 and Windows-1252."""
    import logging

    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: Path, limit_mb: int, fix: str) -> str:
    text = as_text(read_bounded(path, limit_mb))
    if "\0" in text:
        raise InputError(f"{path} is not plain text. {fix}")
    return re.sub(r"(?m)^```\w*(?=\r?$)", "", text)  # a fence, left by copying from a README


def is_hidden(name: str) -> bool:
    """True for what file managers, archivers and NAS boxes leave among a user's files."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "lost+found")


class Table(Struct, frozen=True):
    text: str
    source: str  # what messages call it
    delimiter: str

    @classmethod
    def best(
        cls,
        text: str,
        source: str,
        fit: Callable[[list[Cells]], tuple[int, ...]],
        delimiters: str = DELIMITERS,
    ) -> Self:
        """Split at the delimiter whose first rows `fit` rates highest."""
        tables = (cls(text, source, delimiter) for delimiter in delimiters)
        return max(tables, key=lambda table: fit(table.first_rows()))

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Each row's line number and trimmed cells, without empty rows and comments."""
        reader = csv.reader(self._lines(), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells) and not self.delimiter.join(cells[:2]).startswith("# "):
                    yield reader.line_num, cells
        except csv.Error as error:
            place = f"{self.source}, line {reader.line_num}"
            raise InputError(
                f"{place} is not a row of a table ({error}). Check its quotes."
            ) from None

    def first_rows(self) -> list[Cells]:
        start = Table(self.text[:_PROBED_CHARACTERS], self.source, self.delimiter)
        return [cells for _, cells in islice(start.rows(), _PROBED_ROWS)]

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(re.finditer(r"[^\r\n]*(\r\n?|\n|\Z)", self.text), 1):
            if line.end() - line.start() > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{self.source}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Write one entry on each line."
                )
            yield line[0]


def cell_at(cells: Cells, column: int) -> str:
    """Spreadsheets leave out the empty cells at the end of a row."""
    return cells[column] if column < len(cells) else ""
