"""All that comes before the first window: read the models and take the frames.

Each step runs in a worker, since each calls a runtime or the camera. A job's imports are
inside it, so that only its own worker pays for them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.bench.live import Publisher
from edge.bench.workers import Send, WorkerError, call, load_patience_s
from edge.board.cpu import usable_cores
from edge.config.model_files import FoundFile, ModelFile, file_stamp
from edge.config.suite import Options
from edge.errors import DeviceError, InputError, OutOfScopeError
from edge.models.execution import executions_that_run, in_scope
from edge.models.family import share_within_families
from edge.records.model import BLANK_MODEL, Model
from edge.runtimes import runtime_by_suffix

POOL_FRAMES = 2

CAMERA_PATIENCE_S = 90.0
_PARALLEL_BYTES = 100e6  # larger models are read one at a time, to spare a small board's memory


def read_models(
    files: list[ModelFile], options: Options, publisher: Publisher, notes: list[str]
) -> list[Model]:
    """Each file that is passed over is named in `notes`."""

    def read(file: ModelFile) -> Model:
        publisher.begin(phase="preparing", subject=file.path.name)
        return read_model(file, options)

    are_small = all(_size_bytes(file) < _PARALLEL_BYTES for file in files)
    pool = ThreadPoolExecutor(min(4, usable_cores()) if are_small else 1)
    try:
        readings = [(file, pool.submit(read, file).result) for file in files]
        models = share_within_families(in_scope(readings, notes.append))
        return executions_that_run(models, options, confirm_model, notes.append)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_frames(
    options: Options, size: tuple[int, int], models: list[Model]
) -> tuple[str, str | None, NDArray[Any]]:
    """The source's name, a note on the camera, and the frames that every variant gets at peak."""
    # A runtime that has just read a model has a fork server running, which saves starting one.
    runtime = next((model.runtime for model in models if not model.failure), None)
    try:
        return call(partial(_frames_job, options, size), CAMERA_PATIENCE_S, runtime=runtime)
    except WorkerError as error:
        raise DeviceError(
            f"no frames came from {options.source or 'the camera or the images'}, as the process "
            f"that reads them {error.event}. `edge doctor` checks the camera, "
            "and --source pattern needs none."
        ) from None


def read_model(file: ModelFile, options: Options) -> Model:
    inspected: list[Model] = []
    patience_s = load_patience_s(_size_bytes(file))
    job, runtime = partial(_model_job, file, options), runtime_by_suffix(file.path).name
    try:
        return call(job, patience_s, inspected.append, runtime=runtime)
    except DeviceError as error:
        return replace(inspected[0] if inspected else _unread(file), failure=str(error))
    except InputError as error:
        if not _costs_one_row(file, options, error):
            raise
        # Its precision may be unknown, and then only the file tells it from its bundle's others.
        name = file.name if file.name.endswith(file.path.stem) else f"{file.name}/{file.path.stem}"
        model = inspected[0] if inspected else replace(_unread(file), name=name)
        return replace(model, failure=str(error))


def confirm_model(model: Model) -> Model:
    """Raises OutOfScopeError if its runtime cannot take the file, or does not give it FP16."""
    patience_s = 2 * load_patience_s(model.size_bytes)  # FP16 is compared with FP32
    try:
        return call(partial(_confirm_job, model), patience_s, runtime=model.runtime)
    except OutOfScopeError:
        raise
    except (DeviceError, InputError) as error:
        return replace(model, failure=str(error))


def _costs_one_row(file: ModelFile, options: Options, error: InputError) -> bool:
    """A fault in what the user named stops the run. One in a file that was found does not."""
    from edge.models.label_choice import LabelsError

    if not isinstance(file, FoundFile) or isinstance(error, OutOfScopeError):
        return False
    are_labels_named = options.labels or file.target == file.path.parent
    return not (isinstance(error, LabelsError) and are_labels_named)


def _size_bytes(file: ModelFile) -> int:
    stamp = file_stamp(file.path)
    return stamp[0] if stamp else 0


def _unread(file: ModelFile) -> Model:
    """What a row can still say of a file that could not be read."""
    return replace(
        BLANK_MODEL,
        name=file.name,
        family=file.family,
        file=str(file.path),
        size_bytes=_size_bytes(file),
        runtime=runtime_by_suffix(file.path).name,
    )


def _model_job(file: ModelFile, options: Options, send: Send) -> Model:
    from edge.tasks.inspect import inspect_model
    from edge.tasks.pipeline import probe

    model = inspect_model(file, options)
    # Sent ahead, so that the row keeps its name and precision if the runtime then crashes.
    send(model, load_patience_s(model.size_bytes))
    return probe(model)


def _confirm_job(model: Model, _: Send) -> Model:
    from edge.tasks.loading import confirmed

    return confirmed(model)


def _frames_job(
    options: Options, size: tuple[int, int], _: Send
) -> tuple[str, str | None, NDArray[Any]]:
    from edge.frames.source import choose_source, take_frames

    source, note = choose_source(options)
    return source, note, take_frames(source, size, POOL_FRAMES)
