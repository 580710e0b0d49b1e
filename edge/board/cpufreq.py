"""The CPU's governor: waiting for its clock to fall, and borrowing its settings."""

import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edge.board.sysfs import cpufreq_dir, read_number, read_text
from edge.errors import DeviceError

GOVERNOR_FILE = "scaling_governor"
CAP_FILE = "scaling_max_freq"

_FOLLOW_THE_LOAD = ("ondemand", "conservative", "schedutil")
_USUAL_HOLD_S = 5.0  # Raspberry Pi OS's ondemand
_POLL_S = 0.1
_GOVERNORS = ("powersave", "schedutil", "ondemand", "conservative", "performance")
# Waits for its input to end, which the kernel sees to however we die, then writes each pair.
_GUARDIAN = """
trap '' HUP INT TERM PIPE
echo ready
read -r _
while [ $# -gt 0 ]; do printf '%s\\n' "$2" > "$1" || failed=1; shift 2; done
exit "${failed:-0}"
"""


class CpuSetting(NamedTuple):
    """None leaves that part as it was found."""

    governor: str | None = None
    max_mhz: int | None = None


def holds_its_clock() -> bool:
    """Whether the governor has the clock raised, and will lower it once the load is gone."""
    folder = cpufreq_dir()
    if read_text(folder / GOVERNOR_FILE) not in _FOLLOW_THE_LOAD:
        return False
    now_khz, cap_khz = read_number(folder / "scaling_cur_freq"), read_number(folder / CAP_FILE)
    floor_khz = _floor_khz()
    # An idle board's own chores lift the clock by a step or two.
    return bool(
        now_khz and cap_khz and floor_khz and 4 * (now_khz - floor_khz) > cap_khz - floor_khz
    )


def longest_hold_s() -> float:
    """ondemand looks again only after its hold, and a load late in one hold starts another."""
    tunables = cpufreq_dir().parent / "ondemand"
    period_us = read_number(tunables / "sampling_rate")
    factor = read_number(tunables / "sampling_down_factor")
    return 1.5 * (period_us * factor / 1e6 if period_us and factor else _USUAL_HOLD_S) + 1


def settle() -> bool:
    """Wait for a held clock to fall. False if it stays up, as other work can keep it."""
    deadline_s = time.monotonic() + longest_hold_s()
    while holds_its_clock():
        if time.monotonic() >= deadline_s:
            return False
        time.sleep(_POLL_S)
    return True


def why_fixed() -> str | None:
    """Why the settings cannot be tried here."""
    governor = read_text(cpufreq_dir() / GOVERNOR_FILE)
    if governor is None or read_number(cpufreq_dir() / CAP_FILE) is None:
        return "this machine has no cpufreq settings"
    if not all(os.access(path, os.W_OK) for path in _files(GOVERNOR_FILE) + _files(CAP_FILE)):
        return "changing them needs root (sudo)"
    return None if governor in _GOVERNORS else f"the governor {governor} is another program's"


def alternatives() -> list[CpuSetting]:
    """The other governors, and the present one under the lowest cap and a middle one."""
    folder = cpufreq_dir()
    governor = read_text(folder / GOVERNOR_FILE)
    offered = (read_text(folder / "scaling_available_governors") or "").split()
    settings = [CpuSetting(name) for name in _GOVERNORS if name in offered and name != governor]
    floor_khz = _floor_khz()
    cap_mhz = (read_number(folder / CAP_FILE) or 0) // 1000
    # The kernel takes the highest step at or under a cap, so any figure will do.
    lower_mhz = range(math.ceil(floor_khz / 1000) if floor_khz else cap_mhz, cap_mhz, 100)
    caps_mhz = [lower_mhz[0], lower_mhz[len(lower_mhz) // 2]] if lower_mhz else []
    return settings + [CpuSetting(max_mhz=mhz) for mhz in dict.fromkeys(caps_mhz)]


@contextmanager
def borrowed() -> Iterator[Callable[[CpuSetting], None]]:
    """Yields a function that applies a setting. Even SIGKILL leaves the old values in place."""
    saved, tunables = _read(_files(GOVERNOR_FILE) + _files(CAP_FILE)), _read(_tunable_files())

    def apply(setting: CpuSetting) -> None:
        cap = setting.max_mhz and str(1000 * setting.max_mhz)
        wanted = {GOVERNOR_FILE: setting.governor, CAP_FILE: cap}
        for path, value in (saved if setting.governor else saved | tunables).items():
            _write(path, wanted.get(path.name) or value)

    pairs = [str(part) for pair in (saved | tunables).items() for part in pair]
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARDIAN, "edge-cpufreq-guardian", *pairs],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guardian:
        if not (guardian.stdout and guardian.stdout.readline()):
            raise DeviceError("cannot start /bin/sh to guard the CPU's settings: none was changed")
        yield apply
    if guardian.returncode:
        values = ", ".join(f"{value} to {path}" for path, value in saved.items())
        raise DeviceError(f"the CPU's settings may not be restored. Reboot, or write {values}.")


def _floor_khz() -> int | None:
    folder = cpufreq_dir()
    return read_number(folder / "scaling_min_freq") or read_number(folder / "cpuinfo_min_freq")


def _files(name: str) -> list[Path]:
    return sorted(cpufreq_dir().parent.glob(f"policy*/{name}"))


def _tunable_files() -> list[Path]:
    """A governor forgets these when it is left, and Raspberry Pi OS sets ondemand's at boot."""
    governor = read_text(cpufreq_dir() / GOVERNOR_FILE)
    paths = [*cpufreq_dir().parent.glob(f"{governor}/*"), *_files(f"{governor}/*")]
    return [path for path in paths if path.stat().st_mode & 0o200]


def _read(paths: list[Path]) -> dict[Path, str]:
    return {path: value for path in paths if (value := read_text(path))}


def _write(path: Path, value: str) -> None:
    try:
        path.write_text(f"{value}\n")
    except OSError as error:
        raise DeviceError(f"the kernel refused {value} for {path}: {error.strerror}") from None
