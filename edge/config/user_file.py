"""Reading the files that users write, bounded in size."""

import logging
import re
from pathlib import Path

from edge.errors import InputError

MB = 1_000_000

_CODE_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file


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


def as_text(content: bytes) -> str:
    """UTF-8, or what Notepad and Excel also save: UTF-16 and Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: Path, limit_mb: int, fix: str) -> str:
    text = as_text(read_bounded(path, limit_mb))
    if "\0" in text:
        raise InputError(f"{path} is not plain text. {fix}")
    return _CODE_FENCE.sub("", text)  # left by copying from a README


def is_hidden(name: str) -> bool:
    """True for what file managers, archivers and NAS boxes leave among a user's files."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "lost+found")
