"""Reading what users write: bounded in size, with a hint for a mistyped word."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path

from edge.errors import InputError

MB = 1_000_000


def read_bounded(path: Path, limit_mb: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit_mb * MB + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > limit_mb * MB:
        raise InputError(
            f"{path} is over the limit of {limit_mb} MB for such a file. Is it the right one?"
        )
    return content


def is_hidden(name: str) -> bool:
    """True for what file managers, archivers and NAS boxes leave among a user's files."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "lost+found")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing if no known word is close."""
    close = difflib.get_close_matches(word[:100], list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def some_of(names: Sequence[str], shown: int = 6) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(name[:60] for name in names[:shown]) + more


def storable(name: str) -> str:
    """A file's name as text that JSON can hold, whatever bytes the file system has for it."""
    return name.encode(errors="replace").decode()
