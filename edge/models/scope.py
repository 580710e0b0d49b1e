"""Files that are sound but are no image classifier for a CPU."""

from collections.abc import Callable, Iterable

from edge.config.model_files import ModelFile
from edge.config.targets import FoundFile
from edge.errors import OutOfScopeError
from edge.records.model import Model


def in_scope(
    readings: Iterable[tuple[ModelFile, Callable[[], Model]]], on_note: Callable[[str], object]
) -> list[Model]:
    """The models read. Such a file is passed over if it was found in a folder with others."""
    models, passed_over = [], []
    for file, read in readings:
        try:
            models.append(read())
        except OutOfScopeError as error:
            if not isinstance(file, FoundFile):
                raise
            passed_over.append(error)
    if passed_over and not models:
        raise passed_over[0]
    for reason in passed_over:
        on_note(f"Passed over: {reason}")
    return models
