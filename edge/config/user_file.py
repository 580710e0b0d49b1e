"""Reading the files that users write, bounded in size."""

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


def read_utf8(path: Path, limit_mb: int, fix: str) -> str:
    try:
        text = read_bounded(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. {fix}")
    return text


def is_hidden(name: str) -> bool:
    """True for what file managers, archivers and NAS boxes leave among a user's files."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "lost+found")
