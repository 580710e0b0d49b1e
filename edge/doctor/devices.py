"""The runtimes and the camera, each tried in a worker as a run would."""

from collections.abc import Iterator

from edge.config.suite import Options
from edge.config.targets import resolve
from edge.doctor.finding import Finding
from edge.errors import EdgeError
from edge.frames.source import camera_problem
from edge.measure.prepare import CAMERA_PATIENCE_S, read_model
from edge.measure.process import Send, WorkerError, call

_SUFFIXES = {"LiteRT": ".tflite", "ONNX Runtime": ".onnx"}


def runtimes() -> Iterator[Finding]:
    for name, suffix in _SUFFIXES.items():
        try:
            files = resolve(["starter"], Options()).files
            file = next(file for file in files if file.path.suffix == suffix)
            failure = read_model(file, Options()).failure
        except EdgeError as error:
            failure = str(error)
        if failure:
            yield Finding(name, "fail", failure)
        else:
            yield Finding(name, "ok", "runs the starter model")


def camera() -> Finding:
    try:
        problem = call(_camera_job, CAMERA_PATIENCE_S)
    except WorkerError as error:
        return Finding("camera", "fail", str(error), "rpicam-hello --list-cameras")
    if problem is None:
        return Finding("camera", "ok", "gives frames")
    # Runs need no camera, so one that is absent or broken is no failure.
    return Finding("camera", "info" if problem.startswith("no camera") else "warn", problem)


def _camera_job(_: Send) -> str | None:
    return camera_problem()
