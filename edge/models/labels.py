"""Class names, from the files that training tools and people write."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from edge.errors import InputError

MAX_LABEL_BYTES = 8 * 2**20
_LIST_KEYS = ("names", "labels", "classes", "class_names", "label_names", "id2label")
_HEADINGS = re.compile(
    r"(#|no\.?|num(ber)?|i[dn]d?e?x|id|(class|label|category|display)(e?s)?([ _]?(names?|id|index))?"
    r"|names?)",
    re.IGNORECASE,
)
_STRUCTURED = re.compile(rf"\A\s*(\[\s*[\"'\d{{\[\]]|{{|- |---)|^({'|'.join(_LIST_KEYS)}):", re.M)
_NUMBER_FIRST = re.compile(
    r"""["']?(?P<index>\d{1,9})["']?(\s*[,;:=|]\s*|[.)]?\s+)(?P<name>\S.*)"""
)
_NUMBER_LAST = re.compile(r"""(?P<name>.*\S)[,;:=|\t] ?["']?(?P<index>\d{1,9})["']?""")


def read_labels(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_LABEL_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the labels in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the labels as UTF-8.") from None
    return parse_labels(text, str(path))


def parse_labels(text: str, source: str) -> list[str]:
    """Names in class order. A list that is numbered from 1 starts with an empty name."""
    if len(text) > MAX_LABEL_BYTES:
        raise InputError(f"{source} is over 8 MB, too large for a list of labels.")
    if _STRUCTURED.search(text):
        return labels_in(parse_structure(text, source), source)
    lines = [line.strip().rstrip(",;").strip() for line in re.split(r"[\r\n]", text)]
    lines = _below_heading([line for line in lines if line and not line.startswith("# ")])
    if len(lines) == 1:
        lines = _cells(lines[0])
    if not lines:
        raise InputError(f"{source} holds no labels. Write one class name on each line.")
    return _numbered(lines) or [_unquoted(line) for line in lines]


def parse_structure(text: str, source: str) -> object:
    """JSON, YAML, or the Python dictionary that exporters print."""
    try:
        try:
            return json.loads(text)
        except ValueError:
            return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON or YAML: {error}") from None


def labels_in(value: object, source: str) -> list[str]:
    """The names in a list, in a map from index to name, or in a map from name to index."""
    if isinstance(value, dict):
        held = (value[key] for key in _LIST_KEYS if isinstance(value.get(key), list | dict))
        value = next(held, value)
    if isinstance(value, list) and value:
        return [_name(item, source) for item in value]
    if isinstance(value, dict) and value:
        for pairs in (list(value.items()), [(index, name) for name, index in value.items()]):
            if all(isinstance(i, int | str) and re.fullmatch(r"\d{1,9}", str(i)) for i, _ in pairs):
                if names := _in_order([(int(i), _name(name, source)) for i, name in pairs]):
                    return names
                raise InputError(f"{source} skips or repeats an index. Number the classes from 0.")
    raise InputError(
        f"{source} holds no labels. Give a list of names, or a map from index to name."
    )


def _name(item: object, source: str) -> str:
    # Keras pairs each name with its WordNet id.
    parts = item if isinstance(item, list) and 0 < len(item) <= 2 else [item]
    if not all(isinstance(part, str | int | float) and str(part).strip() for part in parts):
        raise InputError(f"{source} has a label that is empty or is not text. Name every class.")
    return " ".join(str(part).strip() for part in parts)


def _below_heading(lines: list[str]) -> list[str]:
    """Drops a spreadsheet's row of headings, and a title above it."""
    for index, line in enumerate(lines[:5]):
        cells = _cells(line)
        if len(cells) > 1 and all(_HEADINGS.fullmatch(cell) for cell in cells):
            return lines[index + 1 :]
    return lines


def _cells(line: str) -> list[str]:
    separator = max(",;\t|", key=line.count)
    return [cell.strip().strip("\"'") for cell in line.split(separator)]


def _numbered(lines: Sequence[str]) -> list[str] | None:
    """Numbers are indices only if they count the lines: "10 euro" and "20 euro" are names."""
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        pairs = [(int(match["index"]), _unquoted(match["name"])) for match in matches]
        if len(pairs) == len(lines) and len({name for _, name in pairs}) > len(pairs) / 2:
            if names := _in_order(pairs):
                return names
    return None


def _in_order(pairs: list[tuple[int, str]]) -> list[str] | None:
    indices, names = zip(*sorted(pairs), strict=True)
    if indices[0] > 1 or indices != tuple(range(indices[0], indices[0] + len(indices))):
        return None
    return [""] * indices[0] + list(names)


def _unquoted(name: str) -> str:
    if len(name) > 2 and name[0] == name[-1] == "'":
        return name[1:-1]
    if re.fullmatch(r'"([^"]|"")+"', name) and len(name) < csv.field_size_limit():
        return next(csv.reader([name]))[0].strip()
    return name
