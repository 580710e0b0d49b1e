"""The kernel's small files, any of which a board may lack."""

import os
from pathlib import Path

from edge.config.places import sysfs_root


def read_text(path: Path) -> str | None:
    # Not Path.read_text, which costs several times as much, and a sensor is read 50 times a second.
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096).decode(errors="replace").strip("\0 \n") or None
        finally:
            os.close(descriptor)
    except OSError:
        return None


def read_number(path: Path) -> int | None:
    try:
        return int(read_text(path) or "")
    except ValueError:
        return None


def cpufreq_dir() -> Path:
    return sysfs_root() / "devices/system/cpu/cpufreq/policy0"


def hwmon_dirs(name_prefix: str) -> list[Path]:
    """The hwmon devices with such a name. Their numbers change from boot to boot."""
    folders = sorted((sysfs_root() / "class/hwmon").glob("hwmon*"))
    return [path for path in folders if (read_text(path / "name") or "").startswith(name_prefix)]
