"""Where settings, results and live state are kept."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

SERVICE_DATA_DIR = Path("/var/lib/edge")


@dataclass(frozen=True)
class Places:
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
        return self.data_dir / "edge.sqlite"

    @property
    def models_dir(self) -> Path:
        return self.data_dir / "models"

    @property
    def boards_dir(self) -> Path:
        return self.data_dir / "boards"

    @property
    def reports_dir(self) -> Path:
        return self.data_dir / "reports"

    @property
    def metrics_dir(self) -> Path:
        return self.data_dir / "metrics"


def places() -> Places:
    if home := os.environ.get("EDGE_HOME"):
        root = Path(home).absolute()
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


def _xdg_dir(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "edge"
