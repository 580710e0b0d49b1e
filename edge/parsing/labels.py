"""Class names, from the files that training tools and people write."""

import json
import re
from pathlib import Path

from edge.errors import InputError
from edge.parsing.user_file import MB, Cells, Table, cell_at, read_text
from edge.parsing.yaml_file import parse_yaml
from edge.wording import storable

MAX_LABELS_MB = 4
MAX_LINES = 200_000
MAX_LABEL_LENGTH = 1000
HEADING = re.compile(
    r"#|no\.?|num(ber)?|id|idx|index|names?"
    r"|(class|label|category|display)(e?s)?([ _]?(names?|id|index))?",
    re.IGNORECASE,
)

_LIST_KEYS = ("names", "labels", "classes", "class_names", "label_names", "id2label")
_YAML_KEY = re.compile(rf"({'|'.join(_LIST_KEYS)}):")
_COMMENT = re.compile(r"(#|//)( |$)|sep=.?$")
_INDEX = r"""["']?(?P<index>[0-9]{1,9})(\.0)?["']?"""
_NUMBERED = (
    re.compile(rf"{_INDEX}(\s*[,;:=|]\s*|[.)]?\s+)(?P<name>\S.*)"),
    re.compile(rf"(?P<name>.*[^\s,;:=|])(\s*[,;:=|]\s*|\s+){_INDEX}"),
)
_TITLE_LINES = 5


def read_labels(path: Path) -> list[str]:
    text = read_text(path, MAX_LABELS_MB, "Save the labels as UTF-8 text or CSV.")
    return parse_labels(text, str(path))


def parse_labels(text: str, source: str) -> list[str]:
    """Names in class order. A list that is numbered from 1 starts with an empty name."""
    if len(text) > MAX_LABELS_MB * MB or text.count("\n") > MAX_LINES:
        raise InputError(
            f"{source} is over the limit of {MAX_LINES:,} lines or {MAX_LABELS_MB} MB. "
            "Is it the right file?"
        )
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    lines = _lines(text)
    if not lines:
        raise InputError(f"{source} holds no labels. Write one class name on each line.")
    if _is_structured(lines):
        return labels_in(parse_structure(text, source), source)
    if len(lines) == 1:
        row = Table.best(lines[0], source, lambda rows: (sum(map(len, rows)),))
        lines = [cell for _, cells in row.rows() for cell in cells if cell] or lines
        if len(lines) > 1 and all(map(HEADING.fullmatch, lines)):
            raise InputError(f"{source} has headings but no labels. Add a row for each class.")
    else:
        lines = _below_heading(text, source) or lines
    if "\0" in text or not 0 < max(map(len, lines)) <= MAX_LABEL_LENGTH:
        raise InputError(f"{source} is not a list of labels. Write one class name on each line.")
    return _numbered(_below_title(lines), source) or [_unquoted(line) for line in lines]


def parse_structure(text: str, source: str) -> object:
    """JSON, YAML, or the Python dictionary that exporters print."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return parse_yaml(text, source)


def labels_in(value: object, source: str) -> list[str]:
    """The names in a list, in a map from index to name, or in a map from name to index."""
    if isinstance(value, dict):
        held = (value[key] for key in _LIST_KEYS if isinstance(value.get(key), list | dict))
        value = next(held, value)
    if isinstance(value, list) and value:
        return [_name(item, source) for item in value]
    if isinstance(value, dict) and value:
        by_key, by_value = list(value.items()), [(index, name) for name, index in value.items()]
        for pairs in [by_value] if _maps_name_to_index(value) else [by_key, by_value]:
            if all(
                isinstance(i, int | str) and re.fullmatch("[0-9]{1,9}", str(i)) for i, _ in pairs
            ):
                return _in_order([(int(i), _name(name, source)) for i, name in pairs], source)
    raise InputError(
        f"{source} holds no labels. Give a list of names, or a map from index to name."
    )


def _maps_name_to_index(mapping: dict[object, object]) -> bool:
    """As Keras' class_indices does, even for classes that are called `0`, `1` and `10`."""
    indices = [str(index) for index in range(len(mapping))]
    values = [str(value) for value in mapping.values()]
    if set(values) != set(indices):
        return False
    are_numbers = all(isinstance(value, int) for value in mapping.values())
    return are_numbers or values == indices or set(map(str, mapping)) != set(indices)


def _lines(text: str) -> list[str]:
    # Spreadsheets leave separators around empty cells.
    stripped = (line.strip().strip(",;\t ") for line in re.split(r"[\r\n]", text))
    return [line for line in stripped if line and not _COMMENT.match(line)]


def _is_structured(lines: list[str]) -> bool:
    is_list = lines[0].startswith("[") and lines[-1].endswith("]")
    return is_list or lines[0].startswith(("{", "- ", "---")) or any(map(_YAML_KEY.match, lines))


def _name(item: object, source: str) -> str:
    # Keras pairs each name with its WordNet id.
    parts = item if isinstance(item, list) and 0 < len(item) <= 2 else [item]
    if not all(isinstance(part, str | int | float) and str(part).strip() for part in parts):
        raise InputError(f"{source} has a label that is empty or is not text. Name every class.")
    # JSON can spell half of a surrogate pair, which nothing could print or store.
    return storable(" ".join(str(part).strip() for part in parts))


def _below_heading(text: str, source: str) -> list[str]:
    """A spreadsheet without its headings, any title above them and the columns of other things.

    Empty if it has no headings.
    """

    def most_headings(rows: list[Cells]) -> tuple[int]:
        return (max((len(_headed(cells)) for cells in rows[:_TITLE_LINES]), default=0),)

    table = Table.best(text, source, most_headings)
    if most_headings(table.first_rows()) < (2,):
        return []
    rows = table.rows()
    line, header = next(row for row in rows if len(_headed(row[1])) > 1)
    body = [[" ".join(cell.split()) for cell in cells] for _, cells in rows if cells != header]
    headed = _headed(header)
    if sum(any(cell_at(cells, column) for cells in body) for column in headed) < 2:
        raise InputError(f"{source} has an empty column below its headings. Fill it in.")
    if len(header) > 2 and (pairs := _two_columns(body, headed)):
        return pairs
    if all(len(cells) == 2 for cells in body):
        return [table.delimiter.join(cells) for cells in body]
    # As lines, so that a name may hold the delimiter with no quotes.
    return _lines("\n".join(re.split(r"\r\n?|\n", text)[line:]))


def _headed(cells: Cells) -> list[int]:
    return [column for column, cell in enumerate(cells) if HEADING.fullmatch(cell.strip("'"))]


def _below_title(lines: list[str]) -> list[str]:
    """Nothing above class 0 can be a class."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        if match := _NUMBERED[0].fullmatch(line):
            return lines[number:] if int(match["index"]) == 0 else lines
    return lines


def _two_columns(rows: list[Cells], headed: list[int]) -> list[str]:
    """Each row's index and name, where it is plain which columns hold them."""
    columns = [[cell_at(cells, column) for cells in rows] for column in headed]
    indices = [column for column in columns if all(map(str.isdecimal, column))]
    names = [column for column in columns if column not in indices and all(column)]
    if not names:
        return []
    return list(map(" ".join, zip(*indices[:1], names[-1], strict=True)))


def _numbered(lines: list[str], source: str) -> list[str] | None:
    """Numbers are indices only if they count the lines: "10 euro" and "2 stars" are names."""
    for pattern in _NUMBERED:
        if not (pattern.fullmatch(lines[0]) and pattern.fullmatch(lines[-1])):
            continue
        matches = filter(None, map(pattern.fullmatch, lines))
        pairs = [(int(match["index"]), _unquoted(match["name"])) for match in matches]
        indices, names = {index for index, _ in pairs}, {name for _, name in pairs}
        counts = {0, 1} <= indices or indices == set(range(1, len(lines) + 1))
        if counts and len(pairs) == len(lines) and len(names) > 0.9 * len(pairs):
            return _in_order(pairs, source)
    return None


def _in_order(pairs: list[tuple[int, str]], source: str) -> list[str]:
    pairs = sorted(pairs)
    first = min(pairs[0][0], 1)
    for wanted, (index, _) in enumerate(pairs, first):
        if index != wanted:
            fault = f"has index {index} twice" if index < wanted else f"skips index {wanted}"
            raise InputError(f"{source} {fault}. Give each class one label, counting from 0.")
    return [""] * first + [name for _, name in pairs]


def _unquoted(name: str) -> str:
    if quoted := re.fullmatch(r"""(["'])\s*(\S.*)\1""", name):
        return quoted[2].replace('""', '"').strip()
    return name
