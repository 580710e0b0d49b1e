"""Board profiles: the user's own, then the shipped ones."""

import math
import os
from contextlib import suppress
from pathlib import Path

from edge.config.places import places, shipped_dir
from edge.errors import InputError
from edge.parsing.yaml_file import load_yaml
from edge.records.board import BoardProfile

GENERIC = "generic"


def board_profile(board_model: str | None, name: str | None = None) -> BoardProfile:
    """The profile called `name`, else the first that matches the board, else the generic one."""
    folders = [places().boards_dir, shipped_dir("profiles") / "boards"]
    profiles = [_load(path) for folder in folders for path in _files_in(folder)]
    if name is None and board_model:
        for profile in profiles:
            if board_model.startswith(tuple(profile.matches)):
                return profile
    for profile in profiles:
        if profile.name.casefold() == (name or GENERIC).casefold():
            return profile
    known = ", ".join(sorted({profile.name for profile in profiles}))
    raise InputError(
        f"no board profile is called {name}. Set `board` in {places().settings_file} "
        f"to one of {known}."
    )


def profile_file(name: str) -> Path:
    """Where the user's own profile of that name is, or would be."""
    folder = places().boards_dir
    own = (path for path in _files_in(folder) if _load(path).name == name)
    return next(own, folder / f"{name}.yaml")


def check_can_save() -> None:
    folder = places().boards_dir
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"cannot save a profile, as {folder} cannot be written. Change its permissions, "
            "or add --dry-run."
        )


def _files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.y*ml"))


def _load(path: Path) -> BoardProfile:
    profile = load_yaml(path, BoardProfile)
    estimate, pmic = profile.estimate, profile.pmic
    positive = {
        "estimate.idle_w": [estimate.idle_w],
        "estimate.load_w": [estimate.load_w],
        "estimate.exponent": [estimate.exponent],
        "estimate.volts_by_mhz": [number for point in estimate.volts_by_mhz for number in point],
        "pmic.slope": [pmic.slope] if pmic else [],
        "possible_w": list(profile.possible_w),
    }
    for key, numbers in positive.items():
        if not all(0 < number < math.inf for number in numbers):
            raise InputError(f"{path}: {key} must be above zero.")
    if estimate.volts_by_mhz != sorted(estimate.volts_by_mhz):
        raise InputError(
            f"{path}: list estimate.volts_by_mhz from the lowest clock to the top one."
        )
    return profile
