"""A model as a set of hashed files. The daemon imports this, so it loads nothing heavy."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.errors import InputError
from edge.records.model import ArtifactFile, Model, Role
from edge.runtimes import RUNTIMES
from edge.wording import storable


def checksum(paths: Sequence[Path]) -> str:
    """SHA-256 of the files, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def with_file(model: Model, role: Role, path: Path) -> Model:
    """Records that the model was read from this file too."""
    if not path.is_file():  # a pipe can be read only once
        return model
    path, folder = path.absolute(), Path(model.file).parent
    name = path.relative_to(folder) if path.is_relative_to(folder) else path
    # Without weight files, the model's hash is its file's, and a large file is not read twice.
    is_hashed = role == "model" and path.stat().st_size == model.size_bytes
    file = ArtifactFile(role, storable(str(name)), model.sha256 if is_hashed else checksum([path]))
    return replace(model, artifact=[*model.artifact, file])


def copy_model(model: Model, folder: Path) -> Model:
    """Copies the model file and its weights, and gives the Model that runs from the copies.

    The Model itself holds its labels and preprocessing, so their files are not needed.
    No file in `folder` changes unless every copy is what was measured.
    """
    source = Path(model.file)
    recorded, names = _recorded(model), _names(model)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copy-", dir=folder) as temporary:
        drafts = Path(temporary)
        for name in names:
            _copy(source.parent, name, drafts)
        if checksum([drafts / name for name in names]) != model.sha256:
            changed = (f.path for f in recorded if checksum([drafts / f.path]) != f.sha256)
            raise InputError(
                f"{source.parent / next(changed, source.name)} has changed since it was measured. "
                "Put the old file back, or measure it again."
            )
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).replace(folder / name)
    return replace(model, file=str(folder.absolute() / source.name), artifact=recorded)


def is_intact(model: Model) -> bool:
    """Whether its file and weights are still those that were measured."""
    with suppress(OSError, InputError):
        return checksum([Path(model.file).parent / name for name in _names(model)]) == model.sha256
    return False


def _recorded(model: Model) -> list[ArtifactFile]:
    return [file for file in model.artifact if file.role in ("model", "weights")]


def _names(model: Model) -> list[Path]:
    if recorded := _recorded(model):
        return [Path(file.path) for file in recorded]
    source = Path(model.file)
    paths = [source, *RUNTIMES[model.runtime].weight_files(source)]
    return [Path(os.path.relpath(path, source.parent)) for path in paths]


def _copy(source: Path, name: Path, target: Path) -> None:
    if name.is_absolute() or ".." in name.parts or not (source / name).is_file():
        raise InputError(
            f"{name} is no longer in {source}. Put it back, or measure the model again."
        )
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / name, target / name)
