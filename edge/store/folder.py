"""A folder that edge shares with a user, where it replaces only the files that it wrote."""

import errno
import fcntl
import os
import shutil
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edge.errors import InputError
from edge.models.artifact import checksum
from edge.store.files import replace_file

MANIFEST = ".edge-files.json"
_Manifest = dict[str, list[str]]  # each file that edge wrote, and the hashes that it may have
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def own_files(folder: Path) -> dict[str, str]:
    """The files that are still as edge wrote them, with their hashes."""
    written = _manifest(folder)
    present = (name for name in written if _is_inside(folder, name) and (folder / name).is_file())
    hashes = {name: checksum([folder / name]) for name in present}
    return {name: digest for name, digest in hashes.items() if digest in written[name]}


@contextmanager
def replacing(folder: Path, key_suffixes: Collection[str]) -> Iterator[Path]:
    """Gives an empty folder to fill. Its files then take the place of edge's own in `folder`.

    Nothing changes until all are on the disk. A set is of no use without its key file, known by
    its suffix. The old one goes first and the new one comes last, so a power cut among the renames
    leaves no key file, and never one beside the other set's files.
    """
    check_replaceable(folder)
    home = folder if folder.exists() else folder.parent
    home.mkdir(parents=True, exist_ok=True)
    draft = home / f".{folder.name[:40]}.edge-draft"
    with _locked(home):
        shutil.rmtree(draft, ignore_errors=True)  # left by a command that was killed
        try:
            draft.mkdir()
            yield draft
            _commit(draft, folder, key_suffixes)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            if is_full or Path(error.filename or draft).is_relative_to(draft):
                raise OSError(error.errno, error.strerror, str(folder)) from None
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def check_replaceable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Name a new folder, or an empty one.")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))


def _commit(draft: Path, folder: Path, key_suffixes: Collection[str]) -> None:
    paths = sorted(path for path in draft.rglob("*") if path.is_file())
    new = {str(path.relative_to(draft)): checksum([path]) for path in paths}
    old = own_files(folder)
    for name in new.keys() - old.keys():
        _refuse_if_taken(folder, name)
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
    if not folder.exists():
        _write_manifest(draft, new)
        draft.rename(folder)
        return
    # Until the last rename, a name may hold either set's file, and both are edge's to replace.
    _write_manifest(draft, old, new)
    (draft / MANIFEST).replace(folder / MANIFEST)
    _write_manifest(draft, new)

    def is_key(name: str) -> bool:
        return Path(name).suffix.lower() in key_suffixes

    changed = [name for name in new if new[name] != old.get(name)]
    takes_one_rename = old.keys() == new.keys() and len(changed) <= 1
    with _uninterrupted():
        for name in [] if takes_one_rename else sorted(old, key=is_key, reverse=True):
            _remove(folder, name)
        for name in changed if takes_one_rename else sorted(new, key=is_key):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
        (draft / MANIFEST).replace(folder / MANIFEST)


def _refuse_if_taken(folder: Path, name: str) -> None:
    path = folder / name
    is_blocked = any((folder / parent).is_file() for parent in Path(name).parents)
    if os.path.lexists(path) or is_blocked or not _is_inside(folder, name):
        raise foreign_file_error(folder, path, "it would be replaced")


def foreign_file_error(folder: Path, path: Path, harm: str) -> InputError:
    is_edited = str(path.relative_to(folder)) in _manifest(folder)
    cause = "has been changed since edge wrote it" if is_edited else "was not written by edge"
    return InputError(f"{path} {cause}, and {harm}. Move it away, or name another folder.")


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # a folder that holds anything else stays
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _is_inside(folder: Path, name: str) -> bool:
    """Whether the name reaches its place with no link and no step outside the folder."""
    path = folder.resolve() / name
    return not Path(name).is_absolute() and Path(os.path.realpath(path)) == path


def _manifest(folder: Path) -> _Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return {}


def _write_manifest(folder: Path, *sets: dict[str, str]) -> None:
    names = sorted({name for each in sets for name in each})
    manifest = {name: [each[name] for each in sets if name in each] for name in names}
    replace_file(folder / MANIFEST, msgspec.json.encode(manifest))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks only what is open for writing
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    heard: list[int] = []
    handlers = {each: signal.signal(each, lambda n, _: heard.append(n)) for each in _STOP_SIGNALS}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in heard:
            signal.raise_signal(number)
