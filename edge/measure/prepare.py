"""All that comes before the first window: read the models, take the frames, score accuracy.

Each step runs in a worker, since each calls a runtime or the camera. A job's imports are
inside it, so that only its own worker pays for them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import DeviceError
from edge.measure.accuracy.plan import AccuracyPlan
from edge.measure.plan import usable_cores
from edge.measure.process import Send, WorkerError, call, load_patience_s
from edge.measure.publisher import Publisher
from edge.models.family import share_within_families
from edge.records.model import BLANK_MODEL, Model
from edge.records.raw import Evaluation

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


def score_models(
    models: list[Model], accuracy: AccuracyPlan, publisher: Publisher
) -> tuple[list[Model], list[Evaluation]]:
    """Also returns the models, since the data may have settled their preprocessing."""
    models = list(models)
    evaluations = []
    wanted = [i for i, model in enumerate(models) if accuracy.wanted(i) and not model.failure]
    # Float files first: an INT8 file is judged with the preprocessing that suits its sibling.
    for done, index in enumerate(sorted(wanted, key=lambda i: models[i].precision == "int8")):
        model = models[index]
        publisher.begin(phase="accuracy", subject=Path(model.file).name)

        def show(images: int, done: int = done) -> None:
            share = min(1.0, images / accuracy.image_count)
            publisher.advance(fraction=(done + share) / len(wanted))

        job = partial(_accuracy_job, accuracy, index, model, usable_cores())
        try:
            models[index], evaluation = call(job, load_patience_s(model.size_bytes), show)
        except DeviceError as error:
            models[index] = replace(model, failure=f"while taking accuracy, {error}")
        else:
            evaluations.append(evaluation)
        models = share_within_families(models)
    return models, evaluations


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


def _accuracy_job(
    accuracy: AccuracyPlan, index: int, model: Model, threads: int, send: Send
) -> tuple[Model, Evaluation]:
    from edge.measure.accuracy.evaluate import evaluate

    patience_s = load_patience_s(model.size_bytes)
    return evaluate(accuracy, index, model, threads, lambda images: send(images, patience_s))
