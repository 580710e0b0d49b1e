"""Copies of the baselines' model files, so that a changed file can be measured against the old."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.config.places import places
from edge.errors import EdgeError
from edge.models.artifact import copy_model, is_intact
from edge.records.model import Model

MOST_MB = 500
_SPARE_MB = 500  # of the disk, left free


def keep(models: Iterable[Model], wanted: set[str]) -> None:
    """Keep just the files with these hashes, adding those of `models`, the smallest first.

    A file that does not fit, or has changed since it was measured, is left out.
    """
    root = places().kept_dir
    with suppress(OSError):
        root.mkdir(exist_ok=True)
        for folder in root.iterdir():
            if folder.name not in wanted:
                shutil.rmtree(folder, ignore_errors=True)
        for model in sorted(models, key=lambda model: model.size_bytes):
            used = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
            room = min(MOST_MB * 1e6 - used, shutil.disk_usage(root).free - _SPARE_MB * 1e6)
            if (
                model.sha256 in wanted
                and model.sha256.isalnum()
                and model.size_bytes <= room
                and not kept(model)
            ):
                with suppress(EdgeError):
                    copy_model(model, root / model.sha256)


def kept(model: Model) -> Model | None:
    """The model, run from its copy."""
    copy = replace(model, file=str(places().kept_dir / model.sha256 / Path(model.file).name))
    return copy if model.sha256.isalnum() and is_intact(copy) else None
