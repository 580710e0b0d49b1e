"""Whether this board can give steady figures, and this user can take and keep them."""

import ctypes
import grp
import os
import shlex
import shutil
import time
from pathlib import Path

from edge.analyse import spoilage
from edge.board.firmware import MAILBOX_DEVICES
from edge.board.sysfs import cpufreq_dir, hwmon_dirs, read_number
from edge.config.boards import GENERIC
from edge.config.places import places
from edge.doctor.finding import Finding
from edge.errors import DeviceError
from edge.meter.span import OtherLoad
from edge.records.board import EARLIER_SHIFT, BoardProfile, Health, Machine, Throttle
from edge.records.doubts import Kind
from edge.store.database import salvage_command
from edge.store.store import open_store

_LOW_SUPPLY, _HEAT = Kind.UNDERVOLTAGE.doubt().text, Kind.HEAT.doubt().text
_WARM_C = 70.0
_LOAD_SAMPLE_S = 0.5
_CPUFREQ = "/sys/devices/system/cpu/cpufreq/policy0"
_TIME_ERROR = 5  # adjtimex's answer while the clock is not synchronised
_TIMEX_BYTES = 256

_LEAST_FREE_MB = 50
_AMPLE_FREE_MB = 500
_DEVICE_PATTERNS = ("dev/i2c-*", "dev/video*", "dev/media*", "dev/dma_heap/*")


def board(machine: Machine, profile: BoardProfile) -> Finding:
    what = f"{machine.board}, {machine.cores} cores, {machine.memory_mb / 1000:.1f} GB"
    if profile.name == GENERIC and profile.estimate.error is None:
        detail = f"{what}; with no board profile, estimates only rank variants"
        return Finding("board", "info", f"{detail}: `edge calibrate` makes one")
    return Finding("board", "ok", f"{what}; profile {profile.name}")


def supply(health: Health) -> Finding:
    bits = health.throttle_bits
    if bits is None:
        return Finding("supply", "info", "no firmware reports on undervoltage here")
    if bits & Throttle.UNDERVOLTAGE:
        return Finding("supply", "fail", _LOW_SUPPLY)
    if bits >> EARLIER_SHIFT & Throttle.UNDERVOLTAGE:
        return Finding("supply", "warn", f"earlier since boot, {_LOW_SUPPLY}")
    return Finding("supply", "ok", "no undervoltage since boot")


def cooling(health: Health) -> Finding:
    bits = health.throttle_bits or 0
    if spoilage.means_heat(bits):
        return Finding("cooling", "fail", _HEAT)
    if spoilage.means_heat(bits >> EARLIER_SHIFT):
        return Finding("cooling", "warn", f"earlier since boot, {_HEAT}")
    if health.temperature_c is None:
        return Finding("cooling", "info", "there is no temperature sensor")
    state = f"{health.temperature_c:.0f} C, {'with a' if hwmon_dirs('pwmfan') else 'no'} fan"
    if health.temperature_c >= _WARM_C:
        return Finding("cooling", "warn", f"{state}, so a run may throttle: cool it better")
    return Finding("cooling", "ok", state)


def governor(machine: Machine) -> Finding:
    if machine.governor is None:
        return Finding("governor", "info", "the kernel does not scale this CPU's clock")
    # Under Intel's and AMD's own drivers, powersave does follow the load.
    if machine.governor == "powersave" and (cpufreq_dir() / "scaling_setspeed").exists():
        command = f"echo ondemand | sudo tee {_CPUFREQ}/scaling_governor"
        return Finding("governor", "warn", "powersave holds the CPU at its lowest clock", command)
    return Finding("governor", "ok", machine.governor)


def cpu_clock() -> Finding:
    top_khz = read_number(cpufreq_dir() / "cpuinfo_max_freq")
    cap_khz = read_number(cpufreq_dir() / "scaling_max_freq") or top_khz
    if not top_khz or not cap_khz:
        return Finding("clock", "info", "the kernel does not report the CPU's clock")
    if cap_khz < top_khz:
        detail = f"capped at {cap_khz // 1000} of {top_khz // 1000} MHz"
        return Finding(
            "clock", "warn", detail, f"echo {top_khz} | sudo tee {_CPUFREQ}/scaling_max_freq"
        )
    return Finding("clock", "ok", f"up to {top_khz // 1000} MHz")


def wall_clock() -> Finding:
    # With its modes at zero, the call only reads.
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    if state < 0:
        return Finding("time", "info", "this process may not ask whether it is synchronised")
    if state == _TIME_ERROR:
        detail = "not synchronised, so runs may be misdated (their figures are unaffected)"
        return Finding("time", "warn", detail, "sudo timedatectl set-ntp true")
    return Finding("time", "ok", "synchronised")


def load() -> Finding:
    others = OtherLoad()
    others.mark()
    time.sleep(_LOAD_SAMPLE_S)
    others.mark()
    cores = others.cpu_s(_LOAD_SAMPLE_S) / _LOAD_SAMPLE_S
    detail = f"other processes use {cores:.0%} of a core"
    if cores > spoilage.MOST_OTHER_CORES:
        return Finding("load", "warn", f"{detail}: stop them while measuring (`top` lists them)")
    return Finding("load", "ok", detail)


def groups() -> Finding:
    paths = [path for pattern in _DEVICE_PATTERNS for path in Path("/").glob(pattern)]
    paths += [*map(Path, MAILBOX_DEVICES), places().data_dir]
    missing = ",".join(sorted(set(filter(None, map(_group_needed_for, paths)))))
    if not missing:
        return Finding("groups", "ok", "none is missing")
    detail = f"this login is not in {missing}: run this, then log in again"
    return Finding("groups", "warn", detail, f"sudo usermod -aG {missing} $USER")


def disk() -> Finding:
    folder = places().data_dir
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    free_mb = shutil.disk_usage(existing).free / 1e6
    detail = f"{free_mb / 1000:.2f} GB free"
    if free_mb >= _AMPLE_FREE_MB:
        return Finding("disk", "ok", detail)
    fix = f"sudo apt-get clean; du -sh {shlex.quote(str(folder))}/*"
    return Finding("disk", "fail" if free_mb < _LEAST_FREE_MB else "warn", f"only {detail}", fix)


def store() -> Finding:
    path = places().store_file
    try:
        # As a reader first, since a writer would move a damaged store aside.
        with open_store(write=False) as opened:
            verdict = opened.connection.execute("PRAGMA quick_check(1)").fetchone()[0]
        if verdict != "ok":
            saved = path.with_name("salvaged.sqlite")
            detail = f"{path} is damaged: run this, copy {saved.name} over it, and start a run"
            return Finding("store", "fail", detail, salvage_command(path, saved))
        with open_store():
            return Finding("store", "ok", str(path))
    except DeviceError as error:
        return Finding("store", "fail", str(error))


def _group_needed_for(path: Path) -> str | None:
    """The group that would open a file which is closed to us."""
    if not os.access(path, os.F_OK) or os.access(path, os.R_OK | os.W_OK):
        return None
    owner = path.stat().st_gid
    if owner in (0, os.getegid(), *os.getgroups()):
        return None
    try:
        return grp.getgrgid(owner).gr_name
    except KeyError:
        return None
