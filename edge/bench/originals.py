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
from edge.models.family import is_as_given, is_full_precision, reference_of, source_suffix
from edge.records.model import Model
from edge.runtimes import RUNTIMES, runtime_by_suffix

Array = NDArray[Any]

# Of an output's length. Garbage differs by 1 or more, and weights kept in FP16 by 0.01.
_FP32_TOLERANCE, _ROUNDED_TOLERANCE = 0.05, 0.6
_FAINTEST_LENGTH = 0.1  # the scores for an empty frame are mostly rounding
_MOST_VALUES = 100_000
_MOST_LISTED = 1000  # rows of an output that lists its best boxes

Parts = list[Array]  # of one frame's outputs


def checked_against_originals(
    models: Sequence[Model], frames: Array, scored: set[int]
) -> list[Model]:
    """With a failure for each that differs. Labels have judged those in `scored` already."""
    checked = list(models)
    known: dict[tuple[str, str], list[Parts]] = {}
    for index, model in enumerate(models):
        is_judged = index in scored and reference_of(models, index) in scored
        if model.failure or is_judged or not (original := original_of(model, models)):
            continue
        try:
            if (key := (original.file, original.runtime)) not in known:
                known[key] = _outputs_of(original, frames)
        except EdgeError:
            continue  # its own row says why
        try:
            failure = mismatch(
                model, original, _outputs_of(_fed_like(original, model), frames), known[key]
            )
        except EdgeError as error:
            failure = str(error)
        checked[index] = replace(model, failure=failure)
    return checked


def original_of(model: Model, models: Sequence[Model]) -> Model | None:
    """The file that it was converted from, or else the same file as it runs unasked.

    Its reference will not do. That may be of another format, whose outputs are in other units.
    """
    sources = (
        other
        for other in models
        if (other.family, other.task) == (model.family, model.task) and not other.failure
        if is_as_given(other) and "int8" not in (other.arithmetic, model.arithmetic)
        if Path(other.file).suffix.lower() == source_suffix(model)
        if other.output_kind == model.output_kind
    )
    if source := min(sources, key=lambda other: not is_full_precision(other), default=None):
        return source
    if is_as_given(model):
        return None
    home = runtime_by_suffix(Path(model.file)).name
    return executions(replace(model, arithmetic="fp32"), [home], fp16=False)[0]


def _fed_like(original: Model, model: Model) -> Model:
    if "scaling" in model.stated:
        return model
    return replace(model, normalization=original.normalization, resize=original.resize)


def mismatch(model: Model, original: Model, ours: list[Parts], theirs: list[Parts]) -> str | None:
    if not all(np.isfinite(part).all() for parts in theirs for part in parts):
        return None
    # Formats order their outputs differently.
    errors = [
        max(min(_error(part, wanted) for part in own) for wanted in expected)
        for own, expected in zip(ours, theirs, strict=True)
    ]
    is_exact = model.arithmetic == original.arithmetic == "fp32"
    if np.median(errors) <= (_FP32_TOLERANCE if is_exact else _ROUNDED_TOLERANCE):
        return None
    fix = "Run it there" if model.file == original.file else "Convert it again from that file"
    where = f"{Path(original.file).name} on {RUNTIMES[original.runtime].title}"
    return f"its outputs are not those of {where}, so its answers would be wrong. {fix}"


def _error(found: Array, wanted: Array) -> float:
    if found.size != wanted.size or not np.isfinite(found).all():
        return np.inf
    if wanted.dtype.kind == "i":  # class numbers, which are the same or not
        return float((found != wanted).sum() / max(1, wanted.size))
    length = max(float(np.linalg.norm(wanted)), _FAINTEST_LENGTH)
    return float(np.linalg.norm(found - wanted)) / length


def _outputs_of(model: Model, frames: Array) -> list[Parts]:
    job = partial(_outputs_job, model, frames)
    return call(job, 2 * load_patience_s(model.size_bytes), runtime=model.runtime)


def _outputs_job(model: Model, frames: Array, _: Send) -> list[Parts]:
    from edge.tasks.pipeline import warmed_up

    pipeline = warmed_up(model, threads=1)
    found = [parts_of(model, pipeline.output_tensors())]  # of noise
    for frame in frames:
        pipeline.preprocess(frame)
        pipeline.infer()
        found.append(parts_of(model, pipeline.output_tensors()))
    return found


def parts_of(model: Model, outputs: list[Array]) -> Parts:
    """Split where one kind of value would dwarf another, as a box's pixels do its scores."""
    parts = []
    for output in outputs:
        table = output.squeeze()
        if table.dtype.itemsize < 4 or table.dtype.kind == "f":
            table = table.astype(np.float32)
        if table.ndim == 2:
            table = table.T if table.shape[0] < table.shape[1] else table
            if len(table) <= _MOST_LISTED:  # boxes that tie come in any order
                table = np.sort(table, axis=0)
            parts += np.split(table[:: 1 + table.size // _MOST_VALUES], [4, 5], axis=1)
        elif model.detector and table.ndim == 1:  # an SSD's classes or scores
            parts.append(np.sort(table))
        else:
            parts.append(table.ravel()[:: 1 + table.size // _MOST_VALUES])
    return [part.ravel() for part in parts]
