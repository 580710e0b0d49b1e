"""Without labels, a new runtime or FP16 must still give the numbers that the original file gives.

A converter can exit with 0, and a runtime can return garbage, and neither says so.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.bench.workers import Send, call, load_patience_s
from edge.errors import EdgeError
from edge.models.execution import executions
from edge.models.family import is_as_given, is_full_precision, reference_of
from edge.records.model import Model
from edge.runtimes import RUNTIMES, runtime_by_suffix

Array = NDArray[Any]

# Of the outputs' length. Garbage differs by 1 or more, and weights kept in FP16 by 0.01.
_FP32_TOLERANCE, _ROUNDED_TOLERANCE = 0.05, 0.6
_MOST_VALUES = 4096
_FAINTEST_VALUE = 0.01


def checked_against_twins(models: Sequence[Model], frames: Array, scored: set[int]) -> list[Model]:
    """With a failure for each that differs. Labels have judged those in `scored` already."""
    checked = list(models)
    known: dict[tuple[str, str], list[Array]] = {}
    for index, model in enumerate(models):
        is_judged = index in scored and reference_of(models, index) in scored
        if model.failure or is_judged or not (twin := _twin_of(model, models)):
            continue
        try:
            if (key := (twin.file, twin.runtime)) not in known:
                known[key] = _outputs_of(twin, frames)
        except EdgeError:
            continue  # its own row says why
        try:
            failure = _mismatch(
                model, twin, _outputs_of(_fed_like(twin, model), frames), known[key]
            )
        except EdgeError as error:
            failure = str(error)
        checked[index] = replace(model, failure=failure)
    return checked


def _twin_of(model: Model, models: Sequence[Model]) -> Model | None:
    """The same file as it runs unasked, or else the one that it was converted from."""
    if not is_as_given(model):
        home = runtime_by_suffix(Path(model.file)).name
        return executions(replace(model, arithmetic="fp32"), [home], fp16=False)[0]
    runtime = RUNTIMES[model.runtime]
    sources = (
        other
        for other in models
        if (other.family, other.task) == (model.family, model.task) and not other.failure
        if is_as_given(other) and is_full_precision(other)
        if Path(other.file).suffix.lower() in (runtime.converts or runtime.reads)[:1]
    )
    return next(sources, None) if model.arithmetic != "int8" else None


def _fed_like(twin: Model, model: Model) -> Model:
    if "scaling" in model.stated:
        return model
    return replace(model, normalization=twin.normalization, resize=twin.resize)


def _mismatch(model: Model, twin: Model, ours: list[Array], theirs: list[Array]) -> str | None:
    is_alike = model.output_kind == twin.output_kind and ours[0].shape == theirs[0].shape
    if not (is_alike and all(np.isfinite(values).all() for values in theirs)):
        return None
    errors = [
        np.linalg.norm(a - b) / max(float(np.linalg.norm(b)), _FAINTEST_VALUE)
        for a, b in zip(ours, theirs, strict=True)
    ]
    if np.median(errors) <= (_FP32_TOLERANCE if model.arithmetic == "fp32" else _ROUNDED_TOLERANCE):
        return None
    fix = "Use that one" if model.file == twin.file else "Convert it again"
    return (
        f"its outputs are not those of {Path(twin.file).name} on {RUNTIMES[twin.runtime].title}, "
        f"so its answers would be wrong. {fix}"
    )


def _outputs_of(model: Model, frames: Array) -> list[Array]:
    job = partial(_outputs_job, model, frames)
    return call(job, 2 * load_patience_s(model.size_bytes), runtime=model.runtime)


def _outputs_job(model: Model, frames: Array, _: Send) -> list[Array]:
    from edge.tasks.pipeline import warmed_up

    pipeline = warmed_up(model, threads=1)
    found = [_comparable(model, pipeline.output_tensors())]  # of noise
    for frame in frames:
        pipeline.preprocess(frame)
        pipeline.infer()
        found.append(_comparable(model, pipeline.output_tensors()))
    return found


def _comparable(model: Model, outputs: list[Array]) -> Array:
    values = np.concatenate([output.ravel() for output in outputs]).astype(np.float64)
    if values.size == model.class_count or not values.size:
        return values
    # Boxes that tie come in any order, and their pixels would dwarf their scores.
    places = np.linspace(0, values.size - 1, _MOST_VALUES).astype(int)
    return np.asarray(np.arcsinh(np.sort(values)[places] / _FAINTEST_VALUE))
