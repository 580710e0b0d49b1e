"""The steps that every task takes to plan its accuracy pass."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from edge.errors import InputError
from edge.records.model import Model

T = TypeVar("T")


def match_each(
    models: Sequence[Model], match: Callable[[Model], T]
) -> tuple[dict[int, T | None], dict[int, str]]:
    """By model: how its classes match the data's, or why they do not. It is an error if none do."""
    matches: dict[int, T | None] = {}
    problems = {}
    for index, model in enumerate(models):
        if not (model.untrained or model.failure):
            try:
                matches[index] = match(model)
            except InputError as error:
                problems[index] = str(error)
    if problems and not matches:
        raise InputError(next(iter(problems.values())))
    return matches, problems


def positions_without(paths: Sequence[Path], unwanted: Collection[Path]) -> list[int]:
    gone = {path.resolve() for path in unwanted}
    return [at for at, path in enumerate(paths) if path.resolve() not in gone]
