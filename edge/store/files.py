"""Files that are replaced whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_WORLD_READABLE = 0o644
_MAX_LINKS = 40


def replace_file(path: Path, data: bytes, durable: bool = True) -> None:
    """Swap in a world-readable file of our own. `durable` makes it whole after a power cut too.

    A link is replaced and not followed, since other users can write to the service's folders.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _naming(path), _draft(path, data, _WORLD_READABLE, durable) as draft:
        draft.replace(path)


def write_file(path: Path, data: bytes, world_readable: bool = False) -> None:
    """Write where a user asked. A file keeps its mode and a link its target.

    A pipe, a device or /dev/stdout is written in place, for as long as it has a reader.
    """
    with _naming(path):
        descriptor = descriptor_behind(path)
        if descriptor is None and (path.is_file() or not path.exists()):
            write_files([(path, data)], world_readable)
            return
        stream = path if descriptor is None else os.dup(descriptor)
        with suppress(BrokenPipeError), open(stream, "wb") as file:  # noqa: PTH123
            file.write(data)


def write_files(files: Iterable[tuple[Path, bytes]], world_readable: bool = False) -> None:
    """Write files that belong together: none is replaced until all are on the disk."""
    with ExitStack() as stack:
        drafts = []
        for path, data in files:
            with _naming(path):
                target = Path(os.path.realpath(path))
                old = target.stat() if target.exists() else None
                new_mode = _WORLD_READABLE if world_readable else None
                mode = stat.S_IMODE(old.st_mode) if old else new_mode
                draft = stack.enter_context(_draft(target, data, mode, durable=True, owner=old))
            drafts.append((draft, target))
        for draft, target in drafts:
            with _naming(target):
                draft.replace(target)


@contextmanager
def _draft(
    path: Path, data: bytes, mode: int | None, durable: bool, owner: os.stat_result | None = None
) -> Iterator[Path]:
    """A hidden file beside `path`, deleted unless it is renamed. With no mode, the umask rules."""
    draft = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}.tmp")
    file = draft.open("xb")
    try:
        with file:
            # Only root can give a file away, and a FAT stick has no modes.
            if owner:
                with suppress(OSError):
                    os.fchown(file.fileno(), -1, owner.st_gid)
                    os.fchown(file.fileno(), owner.st_uid, -1)
            if mode is not None:
                with suppress(PermissionError):
                    os.fchmod(file.fileno(), mode)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Errors name the file that was wanted, where they would name its draft or nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def descriptor_behind(path: Path) -> int | None:
    """The open descriptor that /dev/stdout, /dev/fd/3 or a link to one of them stands for."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
