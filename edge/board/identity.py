"""Which machine this is, in enough detail to explain a change in its figures."""

import os
import platform
import secrets
from contextlib import suppress
from datetime import UTC, datetime

from edge import __version__
from edge.board import firmware
from edge.board.sysfs import cpufreq_dir, read_text
from edge.config.places import sysfs_root
from edge.errors import DeviceError
from edge.records.board import Machine
from edge.runtimes import RUNTIMES

_PACKAGES = (
    *(runtime.package for runtime in RUNTIMES.values()),
    "numpy",
    "opencv-python-headless",
    "picamera2",
)


def board_model() -> str | None:
    return read_text(sysfs_root() / "firmware/devicetree/base/model")


def describe_machine() -> Machine:
    import psutil

    return Machine(
        board=board_model() or f"{platform.machine()} machine",
        hostname=platform.node(),
        serial=_serial(),
        os=_os_name(),
        kernel=platform.release(),
        firmware=_firmware_version(),
        governor=read_text(cpufreq_dir() / "scaling_governor"),
        cores=os.cpu_count() or 1,
        memory_mb=round(psutil.virtual_memory().total / 1e6),
        packages=_package_versions(),
    )


def _serial() -> str | None:
    """Its end is enough to find a board by, and run documents get passed around."""
    serial = read_text(sysfs_root() / "firmware/devicetree/base/serial-number")
    return serial[-6:] if serial else None


def _os_name() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return platform.system()


def _firmware_version() -> str | None:
    try:
        lines = map(str.strip, firmware.ask("version").splitlines())
    except DeviceError:
        return None
    return " ".join(line for line in lines if line and not line.startswith("Copyright"))


def _package_versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"edge-profiler": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def new_identity() -> tuple[str, str]:
    """A run's id, unique across boards, and its start time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", f"{now:%Y-%m-%dT%H:%M:%SZ}"
