"""The parts of a data set: training, validation and test."""

import re
import unicodedata
from typing import Literal

Split = Literal["training", "validation", "test", "unassigned"]

# The first of these that a table has is the one that is used.
FOR_SCORING: tuple[Split, ...] = ("test", "validation", "unassigned", "training")
FOR_TRAINING: tuple[Split, ...] = ("training", "unassigned", "validation", "test")

_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_SPELLINGS: dict[Split, re.Pattern[str]] = {
    "training": re.compile(r"train(ing|val)?(set|data)?"),
    "validation": re.compile(r"(val|valid|validate|validation|dev|eval|evaluation)(set|data)?"),
    "test": re.compile(r"(public|private)?(test|testing|holdout|heldout)(set|data)?"),
    "unassigned": re.compile("unassigned"),
}


def split_called(name: str) -> Split | None:
    """The split that the whole name stands for: `Valid`, `test_set`, `PublicTest`."""
    word = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", name[:40]).lower()))
    return next((split for split, spelled in _SPELLINGS.items() if spelled.fullmatch(word)), None)


def split_mentioned(name: str) -> Split | None:
    """The last split among a name's words: `seg_test`, `trainLabels.csv`, `images/val2017`."""
    return next(filter(None, map(split_called, reversed(_WORD.findall(name)))), None)


def split_begun(name: str) -> Split | None:
    """The split of the whole name, or else of its first word: `val_seen`, `testA`."""
    return split_called(name) or next(map(split_called, _WORD.findall(name)), None)
