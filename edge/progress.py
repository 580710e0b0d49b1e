"""What long jobs say while they work. All of it goes to stderr."""

import contextlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.text import Text

from edge.wording import printable

T = TypeVar("T")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def counted(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, under a bar with the time left when a person is watching."""
    if not sys.stderr.isatty():
        return items
    return track(items, description, total, console=Console(stderr=True), transient=True)


@contextlib.contextmanager
def status(
    title: str, listener: Callable[[str], None] | None = None
) -> Iterator[Callable[[str], None]]:
    """Gives the function that a job tells each step to. With a `listener`, nothing is printed."""
    if listener:
        yield listener
        return
    say(title)
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Console(stderr=True).status("") as line:
        yield lambda step: line.update(Text(printable(step)))


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Drops the converters' chatter, some of which comes from C++. Their errors still raise."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    logging.disable(logging.CRITICAL)
    try:
        with (
            Path(os.devnull).open("w") as sink,
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            for descriptor in originals:
                os.dup2(sink.fileno(), descriptor)
            yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        logging.disable(logging.NOTSET)
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
