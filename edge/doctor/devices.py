"""The runtimes and the camera, each tried in a worker as a run would."""

import shlex
import sys
from collections.abc import Iterator
from importlib import metadata

from edge.bench.prepare import CAMERA_PATIENCE_S, read_model
from edge.bench.workers import Send, WorkerError, call
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.doctor.finding import Finding
from edge.errors import DeviceError, EdgeError
from edge.frames.camera import NoCameraError
from edge.frames.source import first_frame
from edge.runtimes import RUNTIMES

_PIWHEELS_FLATBUFFERS = "20181003210633"


def runtimes() -> Iterator[Finding]:
    for runtime in RUNTIMES.values():
        try:
            files = resolve(["starter"], Options()).files
            file = next(file for file in files if file.path.suffix in runtime.suffixes)
            failure = read_model(file, Options()).failure
        except EdgeError as error:
            failure = str(error)
        if failure:
            yield _failed(runtime.title, failure)
        else:
            yield Finding(runtime.title, "ok", "runs the starter model")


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
