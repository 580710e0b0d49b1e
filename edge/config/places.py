"""Where settings, results and live state are kept."""

import os
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from edge.errors import DeviceError
from edge.wording import did_you_mean

SERVICE_DATA_DIR = Path("/var/lib/edge")


class Places(Struct, frozen=True):
    config_dir: Path
    data_dir: Path
    runtime_dir: Path
    live_file: Path
    is_service: bool = False

    @property
    def settings_file(self) -> Path:
        return self.config_dir / "settings.yaml"

    @property
    def suites_dir(self) -> Path:
        return self.config_dir / "suites"

    @property
    def store_file(self) -> Path:
        return self._data("edge.sqlite")

    @property
    def ledger_file(self) -> Path:
        return self._data("energy.ledger")

    @property
    def unsaved_ledger_file(self) -> Path:
        """In memory, beside the live state, which a user's data folders all share."""
        owner = zlib.crc32(os.fsencode(self.data_dir))
        return self.live_file.with_name(f"edge-{owner:08x}.ledger")

    @property
    def models_dir(self) -> Path:
        return self._data("models")

    @property
    def boards_dir(self) -> Path:
        return self._data("boards")

    @property
    def kept_dir(self) -> Path:
        return self._data("baselines")

    @property
    def reports_dir(self) -> Path:
        return self._data("reports")

    @property
    def metrics_dir(self) -> Path:
        return self._data("metrics")

    def _data(self, name: str) -> Path:
        path = self.data_dir / name
        # Any member of the group can leave a link here, and so steer another user's writes.
        if self.is_service and path.is_symlink() and path.lstat().st_uid != 0:
            raise DeviceError(
                f"{path} is a link that root did not make, so it is not followed. "
                "Remove it, or make it again with sudo."
            )
        return path


def places() -> Places:
    if home := os.environ.get("EDGE_HOME"):
        root = absolute(Path(home))
        return Places(root, root, root / "run", root / "run/live.json")
    if SERVICE_DATA_DIR.is_dir():
        run = Path("/run/edge")
        return Places(Path("/etc/edge"), SERVICE_DATA_DIR, run, run / "live.json", is_service=True)
    # Cron has no XDG_RUNTIME_DIR, and its runs must meet the same lock as a login's.
    return Places(
        _xdg_dir("XDG_CONFIG_HOME", ".config"),
        _xdg_dir("XDG_DATA_HOME", ".local/share"),
        _xdg_dir("XDG_STATE_HOME", ".local/state"),
        Path(f"/dev/shm/edge-{os.getuid()}-live.json"),  # rewritten every second: not the SD card
    )


def sysfs_root() -> Path:
    return Path(os.environ.get("EDGE_SYSFS") or "/sys")


def shipped_dir(name: str) -> Path:
    """The installed `profiles` or `bench_configs` folder."""
    return Path(import_module(f"edge.{name}").__path__[0])


def absolute(path: Path) -> Path:
    """With no `..` left in it. Links are followed only as far as that takes."""
    parts = path.absolute().parts
    cut = max((at + 1 for at, part in enumerate(parts) if part == ".."), default=1)
    return Path(os.path.realpath(Path(*parts[:cut])), *parts[cut:])


def similar_name(missing: Path) -> str:
    """A sentence with a leading space, or nothing if no name beside it is close."""
    with suppress(OSError):
        return did_you_mean(missing.name, [path.name for path in missing.parent.iterdir()])
    return ""


def _xdg_dir(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "edge"
