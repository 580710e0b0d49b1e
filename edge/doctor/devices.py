"""The runtimes, the camera and the power sources, each tried as a run would use it."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata

from msgspec.structs import replace

from edge.bench.prepare import CAMERA_PATIENCE_S, confirm_model, read_model
from edge.bench.workers import Send, WorkerError, call
from edge.board.deadline import call_within
from edge.board.firmware import NoFirmwareError
from edge.config.places import places
from edge.config.settings import Sensor, Settings
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.doctor.finding import Finding
from edge.errors import DeviceError, EdgeError
from edge.frames.camera import NoCameraError
from edge.frames.source import first_frame
from edge.meter import hwmon, ina219
from edge.meter.sources import open_power, wattmeter
from edge.records.board import BoardProfile
from edge.runtimes import RUNTIMES

_PIWHEELS_FLATBUFFERS = "20181003210633"

_READ_TIMEOUT_S = 3.0
# Where breakouts and UPS HATs sit. The rest of the range is left to other kinds of chip.
_USUAL_ADDRESSES = range(0x40, 0x46)
_SHUNT_HINT = "(shunt_ohms: 0.1 if it is marked R100, 0.01 if R010)"


def runtimes() -> Iterator[Finding]:
    for runtime in RUNTIMES.values():
        if runtime.extra and not runtime.is_installed():
            yield Finding(runtime.title, "info", runtime.absence())
            continue
        try:
            files = resolve(["starter"], Options()).files
            model = read_model(
                next(file for file in files if runtime.can_run(file.path)), Options()
            )
            if model.runtime != runtime.name and not model.failure:
                model = confirm_model(replace(model, runtime=runtime.name))
            failure = model.failure
        except EdgeError as error:
            failure = str(error)
        if failure:
            yield _failed(runtime.title, failure)
        else:
            fp16 = ", and has FP16 arithmetic on this CPU" if runtime.has_fp16() else ""
            yield Finding(runtime.title, "ok", f"runs the starter model{fp16}")


def camera() -> Finding:
    try:
        call(_camera_job, CAMERA_PATIENCE_S)
    except WorkerError as error:
        return Finding("camera", "fail", str(error), "rpicam-hello --list-cameras")
    except DeviceError as error:
        # Runs need no camera, so one that is absent or broken is no failure.
        return Finding("camera", "info" if isinstance(error, NoCameraError) else "warn", str(error))
    return Finding("camera", "ok", "gives frames")


def _camera_job(_: Send) -> None:
    first_frame("camera")


def _failed(runtime: str, failure: str) -> Finding:
    in_use = next(iter(metadata.distributions(name="flatbuffers")), None)
    if in_use is None or in_use.version != _PIWHEELS_FLATBUFFERS:
        return Finding(runtime, "fail", failure)
    detail = (
        f"{failure.rstrip('.')}. The flatbuffers here is piwheels' copy from 2018, which does not "
        "load on Python 3.12 or later. Run install.sh again, or replace it:"
    )
    command = [sys.executable, "-m", "pip", "install", "flatbuffers>=23.5,<1000"]
    return Finding(runtime, "fail", detail, shlex.join(command))


def power_sources(settings: Settings, profile: BoardProfile) -> list[Finding]:
    """Whether each reads, and the setting for one that is merely present."""
    named = settings.sensor.source if settings.sensor else None
    # An INA2xx in the settings needs no advice on finding one.
    others = [] if named in ("ina219", "hwmon") else [_unnamed_ina219(), _unnamed_hwmon()]
    if named != "pmic":
        others.append(_pmic(profile))
    return [_in_use(settings, profile), *others]


def _in_use(settings: Settings, profile: BoardProfile) -> Finding:
    try:
        basis, reading = _read(None, settings, profile)
    except EdgeError as error:
        return Finding("power", "fail", str(error))
    return Finding("power", "info" if basis == "estimated" else "ok", f"runs use {reading}")


def _pmic(profile: BoardProfile) -> Finding:
    try:
        return Finding("pmic", "ok", _read("pmic", Settings(), profile)[1])
    except NoFirmwareError:
        return Finding("pmic", "info", "none: only the Pi 5 family has one")
    except DeviceError as error:
        return Finding("pmic", "warn", str(error))


def _read(choice: str | None, settings: Settings, profile: BoardProfile) -> tuple[str, str]:
    """A source's basis, and a reading in words."""
    source = open_power(choice, settings, profile)
    meter = source.meter
    if not meter.period_s:
        error = profile.estimate.error
        return meter.basis, "the estimate from CPU time" + (
            f", within {error:.0%}" if error else ""
        )
    with closing(source):
        try:
            raw_w = call_within(_READ_TIMEOUT_S, source.read)
        except TimeoutError:
            raise DeviceError(f"the {meter.source} sensor hangs: check its wiring") from None
    power_w = wattmeter(meter, profile).power_w(raw_w, 0.0, None)
    return meter.basis, f"{meter.basis} watts from the {meter.source}: {power_w:.2f} W now"


def _unnamed_ina219() -> Finding:
    try:
        found = call_within(_READ_TIMEOUT_S, lambda: ina219.find_addresses(_USUAL_ADDRESSES))
    except TimeoutError:
        return Finding("ina219", "warn", "the I2C bus hangs: check what is wired to it")
    except DeviceError as error:
        return Finding("ina219", "info", f"optional; {error}")
    if not found:
        return Finding("ina219", "info", f"optional; none is on I2C bus {Sensor('ina219').bus}")
    return _suggest("ina219", f"address: {found[0]:#x}")


def _unnamed_hwmon() -> Finding:
    chips = hwmon.find_chips()
    if not chips:
        return Finding("hwmon", "info", "optional; the kernel drives no INA2xx")
    bus, address = hwmon.i2c_place(chips[0]) or (1, 0x40)
    return _suggest("hwmon", f"bus: {bus}, address: {address:#x}")


def _suggest(source: str, where: str) -> Finding:
    return Finding(
        source,
        "warn",
        "a sensor is there but unused. If it carries the board's supply, put this in "
        f"{places().settings_file} {_SHUNT_HINT}",
        f"sensor: {{source: {source}, {where}, shunt_ohms: 0.1}}",
    )
