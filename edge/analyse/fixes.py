"""The whole commands that doubts give as their fixes, with the run's own files and flags."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from edge.analyse.series import ENOUGH_CLEAN_ROUNDS
from edge.config.suite import DEFAULT_FRAME_SIZE
from edge.records.conventions import normalization_flags
from edge.records.raw import Plan
from edge.records.results import P99_FRAMES, Row
from edge.tasks import quality_of


def run_for_a_p99(row: Row, ips: float, plan: Plan) -> str:
    # A quarter more than is needed, for frames that are dropped or slower next time.
    seconds = math.ceil(1.25 * P99_FRAMES / ENOUGH_CLEAN_ROUNDS / ips)
    words = ["edge", "run", row.file, "--threads", str(row.threads)]
    words += ["--fps", f"{row.fps:g}"] if row.fps else []
    words += _data_flags(plan) if quality_of(row) else []
    words += _model_flags(row.file, plan)
    words += ["--source", plan.frames] if plan.frames != plan.data or not quality_of(row) else []
    if plan.frame_size != DEFAULT_FRAME_SIZE:
        words += ["--frame-size", "{}x{}".format(*plan.frame_size)]
    words += ["--power", plan.meter.source]
    words += ["--rounds", str(ENOUGH_CLEAN_ROUNDS), "--seconds", str(seconds)]
    return shlex.join(words)


def quantize_again(row: Row, reference: str, plan: Plan) -> str:
    words = ["edge", "model", "quantize", reference, *_data_flags(plan)]
    words += _model_flags(reference, plan)
    source = Path(reference)
    if Path(row.file) == source.with_stem(f"{source.stem}_int8"):  # the default, which is taken
        words += ["--output", str(source.with_stem(f"{source.stem}_remade_int8"))]
    return shlex.join(words)


def _data_flags(plan: Plan) -> list[str]:
    return ["--data", plan.data or "PHOTOS", *(["--classes", plan.classes] if plan.classes else [])]


def _model_flags(file_name: str, plan: Plan) -> Iterator[str]:
    """Those that set something for this model. The rest comes from its files again."""
    model = next(model for model in plan.models if model.file == file_name)
    typed = {fact for fact, origin in model.origins.items() if origin.startswith("--")}
    if "size" in typed:
        yield from ("--size", f"{model.input.width}x{model.input.height}")
    if "resize" in typed:
        yield from ("--resize", model.resize)
    if "normalization" in typed and model.normalization:
        yield from normalization_flags(model.normalization).split()
    elif "channel order" in typed:
        yield "--bgr"
    for file in model.artifact:
        path = Path(model.file).parent / file.path
        if file.role == "labels" and model.origins.get("labels") == path.name:
            yield from ("--labels", str(path))
