"""All that comes before the first window: read the models and take the frames.

Each step runs in a worker, since each calls a runtime or the camera. A job's imports are
inside it, so that only its own worker pays for them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import DeviceError
from edge.measure.plan import usable_cores
from edge.measure.process import Send, WorkerError, call, load_patience_s
from edge.measure.publisher import Publisher
from edge.models.family import share_within_families
from edge.records.model import BLANK_MODEL, Model

POOL_FRAMES = 2

CAMERA_PATIENCE_S = 90.0
_PARALLEL_BYTES = 100e6  # larger models are read one at a time, to spare a small board's memory


def read_models(files: list[ModelFile], options: Options, publisher: Publisher) -> list[Model]:
    def read(file: ModelFile) -> Model:
        publisher.begin(phase="preparing", subject=file.path.name)
        return read_model(file, options)

    are_small = all(file.path.stat().st_size < _PARALLEL_BYTES for file in files)
    pool = ThreadPoolExecutor(min(4, usable_cores()) if are_small else 1)
    try:
        return share_within_families(list(pool.map(read, files)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_frames(options: Options, size: tuple[int, int]) -> tuple[str, NDArray[Any]]:
    """The source's name, and the frames that every variant gets at peak."""
    try:
        return call(partial(_frames_job, options, size), CAMERA_PATIENCE_S)
    except WorkerError as error:
        raise DeviceError(
            f"no frames came from {options.source or 'the camera or the images'}: {error}. "
            "`edge doctor` checks the camera, and --source pattern needs none."
        ) from None


def read_model(file: ModelFile, options: Options) -> Model:
    inspected: list[Model] = []
    patience_s = load_patience_s(file.path.stat().st_size)
    try:
        return call(partial(_model_job, file, options), patience_s, inspected.append)
    except DeviceError as error:
        return replace(inspected[0] if inspected else _unread(file), failure=str(error))


def _unread(file: ModelFile) -> Model:
    """What a row can still say of a file whose worker died while reading it."""
    return replace(
        BLANK_MODEL,
        name=file.name,
        family=file.family,
        file=str(file.path),
        size_bytes=file.path.stat().st_size,
        runtime="onnxruntime" if file.path.suffix.lower() == ".onnx" else "litert",
    )


def _model_job(file: ModelFile, options: Options, send: Send) -> Model:
    from edge.models.classifier import probe
    from edge.models.inspect import inspect_model

    model = inspect_model(file, options)
    # Sent ahead, so that the row keeps its name and precision if the runtime then crashes.
    send(model, load_patience_s(model.size_bytes))
    return probe(model)


def _frames_job(options: Options, size: tuple[int, int], _: Send) -> tuple[str, NDArray[Any]]:
    from edge.frames.source import choose_source, take_frames

    source = choose_source(options)
    return source, take_frames(source, size, POOL_FRAMES)
