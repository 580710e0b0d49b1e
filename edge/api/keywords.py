"""Keyword arguments, as the flags that they stand for."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import TypedDict

from edge.config.suite import Normalize, with_keys
from edge.errors import EdgeError
from edge.records.model import Resize
from edge.wording import did_you_mean

Place = str | PathLike[str]


class ModelKeywords(TypedDict, total=False):
    labels: Place | None
    normalize: Normalize | None
    mean: Sequence[float] | float | str | None
    std: Sequence[float] | float | str | None
    bgr: bool
    resize: Resize | None
    size: int | tuple[int, int] | str | None
    runtime: str | Iterable[str] | None
    fp16: bool


class RunKeywords(ModelKeywords, total=False):
    source: Place | None
    data: Place | None
    classes: Place | None
    frame_size: tuple[int, int] | str | None
    threads: int | Iterable[int] | None
    fps: float | str | Iterable[float | str] | None
    rounds: int | None
    seconds: float | str | None
    max_seconds: float | str | None
    power: str | None
    name: str | None
    soak: bool
    check: bool
    against: Place | None
    accuracy_only: bool
    min_accuracy: float | str | None
    min_effect: float | str | None
    min_accuracy_effect: float | str | None


def as_flags(keywords: Mapping[str, object], known: Collection[str], caller: str) -> dict[str, str]:
    """Each value as it would be typed, so that the command line's parsers check it."""
    for key in keywords:
        if key not in known:
            raise TypeError(f"edge.{caller}() has no keyword '{key}'.{did_you_mean(key, known)}")
    given = {
        key: value for key, value in keywords.items() if value is not None and value is not False
    }
    return {key: _typed(key, value) for key, value in given.items()}


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    """Messages are written for the command line, and the caller has no flags."""
    try:
        yield
    except EdgeError as error:
        error.args = tuple(
            with_keys(part) if isinstance(part, str) else part for part in error.args
        )
        raise


def _typed(key: str, value: object) -> str:
    if isinstance(value, PathLike):
        return str(value.__fspath__())
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return str(value)
    return ("x" if key in ("size", "frame_size") else ",").join(map(str, value))
