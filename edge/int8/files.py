"""INT8 variants for FP32 files that already exist, a user's own included."""

import dataclasses
import re
from pathlib import Path

from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.config.bundle import is_bundle, load_bundle
from edge.config.suite import Options
from edge.config.targets import starter_dir
from edge.errors import InputError
from edge.frames.detection_set import is_detection_set
from edge.frames.splits import FOR_SCORING
from edge.int8.outcome import Int8Outcome, cautions
from edge.int8.quantize import FORMATS, quantize
from edge.photos import Splits, any_photos, check_apart, readable
from edge.progress import say
from edge.records.conventions import describe_normalization
from edge.records.model import Model
from edge.runtimes import MODEL_SUFFIXES
from edge.store.bundle import write_description
from edge.tasks import why_withheld
from edge.tasks.pipeline import probe
from edge.tasks.planner import plan_for


def quantize_files(
    models: list[Model],
    options: Options,
    *,
    test: Path | None,
    output: Path | None,
    keep: float,
    compare: bool,
    force: bool,
) -> list[Int8Outcome]:
    first = models[0].file
    if not (models := [model for model in models if model.runtime in FORMATS]):
        raise InputError(f"{first} cannot be quantised. Give the network's .tflite or .onnx file.")
    sources = [probe(model) for model in models if model.precision == "fp32"]
    sources = sources or [probe(model) for model in models if model.precision == "fp16"]
    if not sources:
        raise InputError(
            f"{models[0].file} is {models[0].precision.upper()} already. Give the FP32 file."
        )
    if untrained := next((model for model in sources if model.untrained), None):
        raise InputError(
            f"{untrained.name} is untrained, so it has no accuracy to keep. "
            "Train it with `edge model train`."
        )
    paths = _destinations(sources, output, force)
    assert options.data
    photos = any_photos(options.data, options.classes)
    judge = readable(any_photos(test, options.classes, FOR_SCORING)) if test else None
    if judge:
        check_apart(photos, judge)
    splits = Splits.for_quantising(photos, judge)
    if is_detection_set(judge_data := test or options.data):
        splits = dataclasses.replace(splits, boxes=replace(options, data=judge_data))
    outcomes = []
    for model, path in zip(sources, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        if model.detector:
            known = _settled(model, options if is_detection_set(options.data) else splits.boxes)
        else:
            known = _settled(model, options if photos.truth else None)
        outcomes.append(quantize(known, path, splits, keep, compare))
        _update_cautions(path, outcomes[-1])
    return outcomes


def _destinations(models: list[Model], output: Path | None, force: bool) -> list[Path]:
    paths = []
    for source in (Path(model.file) for model in models):
        stem = re.sub(r"(?i)[-_.](fp32|fp16|float32|float16|float)$", "", source.stem)
        path = (output or source.parent) / f"{stem}_int8{source.suffix}"
        if output and output.suffix.lower() in MODEL_SUFFIXES:
            path = output
        if path.suffix.lower() != source.suffix.lower() or path in paths:
            raise InputError(
                f"{path} cannot hold the variant of {source.name}. Give --output a folder."
            )
        if path.resolve() == source.resolve():
            raise InputError(f"{path} is the file to quantise. Give another --output.")
        if path.parent.resolve() == starter_dir().resolve():
            raise InputError(f"{path} is in edge's own folder. Give --output a folder of yours.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Give --force to replace it, or another --output.")
        paths.append(path)
    return paths


def _settled(model: Model, labelled: Options | None) -> Model:
    """Labelled photos show how to feed it and read it, where its file does not."""
    if labelled and (model.detector or why_withheld(model)):
        model, evaluation = plan_for(model, labelled).evaluate(0, model, usable_cores())
        if evaluation.problem:
            raise InputError(f"{model.file}: {evaluation.problem}.")
        if model.normalization and not model.detector:
            say(f"The photos show its input to be {describe_normalization(model.normalization)}.")
    if reason := why_withheld(model):
        raise InputError(reason)
    return model


def _update_cautions(path: Path, outcome: Int8Outcome) -> None:
    """A bundle's remark on the file that this one replaced no longer holds."""
    if is_bundle(path.parent) and outcome.verdict != "rejected":
        bundle = load_bundle(path.parent)
        others = {name: text for name, text in bundle.cautions.items() if name != path.name}
        if (updated := others | cautions([outcome])) != bundle.cautions:
            write_description(path.parent, replace(bundle, cautions=updated))
