"""The quantiser's one entry: calibrate, search, then judge on photos that neither used."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.errors import EdgeError
from edge.frames.stream import Frame
from edge.int8.calibration import Calibration, calibrate
from edge.int8.graph import Array, Graph
from edge.int8.litert_graph import LiteRTGraph
from edge.int8.onnx_graph import OnnxGraph
from edge.int8.outcome import Int8Outcome, Verdict
from edge.int8.search import Score, Scorer, Search
from edge.models.preprocess import input_table, make_preprocessor
from edge.photos import (
    JUDGE_PHOTOS,
    Photos,
    Splits,
    at_most,
    read_pixels,
    synthetic_pixels,
)
from edge.progress import hushed, say
from edge.records.model import Model
from edge.store.files import write_file
from edge.tasks.classify.accuracy import keeps_accuracy
from edge.tasks.classify.matching import NoMatchError, match_classes
from edge.wording import reason_of

FORMATS: dict[str, type[Graph]] = {"litert": LiteRTGraph, "onnxruntime": OnnxGraph}

CALIBRATION_PHOTOS = 64
SEARCH_PHOTOS = 400
SYNTHETIC_IMAGES = 4
REJECTED_SUFFIX = ".rejected"


def quantize(
    model: Model, path: Path, splits: Splits | None, keep: float, compare: bool = False
) -> Int8Outcome:
    """Writes `path`, or `path`.rejected. With no photos the file is only good for timing."""
    say(f"Quantising {path.name}")
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch, "trial" + path.suffix)
        try:
            with hushed():
                graph = FORMATS[model.runtime](Path(model.file), Path(scratch))
            if splits:
                outcome = _searched(model, graph, trial, splits, keep, compare)
            else:
                outcome = _unchecked(model, graph, trial)
        except (EdgeError, OSError):
            raise
        except Exception as error:  # the quantisers raise all kinds
            name = Path(model.file).name
            raise EdgeError(f"could not quantise {name}: {reason_of(error)}") from error
        rejected = path.with_name(path.name + REJECTED_SUFFIX)
        written = rejected if outcome.verdict == "rejected" else path
        write_file(written, trial.read_bytes())
        if written != rejected:
            rejected.unlink(missing_ok=True)
    layers = sum(node.weights > 0 for node in graph.nodes)
    return replace(outcome, file=written.name, layers=layers)


def _unchecked(model: Model, graph: Graph, trial: Path) -> Int8Outcome:
    frames = synthetic_pixels(model, SYNTHETIC_IMAGES)
    calibration = _calibrated(model, graph, frames)
    with hushed():
        graph.write(trial, calibration.methods["min-max"], calibration.biases, set())
    Scorer(model, frames[:1], None).score(trial)  # proves that the runtime takes it
    return Int8Outcome(verdict="unchecked", method="min-max")


def _searched(
    model: Model, graph: Graph, trial: Path, splits: Splits, keep: float, compare: bool
) -> Int8Outcome:
    frames = _frames(model, at_most(splits.train, CALIBRATION_PHOTOS))
    calibration = _calibrated(model, graph, frames)
    scorer = _scorer(model, at_most(splits.validation, SEARCH_PHOTOS))
    choice = Search(graph, calibration, trial, keep).run(scorer)
    judge = _scorer(model, at_most(splits.test, JUDGE_PHOTOS))
    default_kept = None
    if compare:
        with hushed():
            graph.write_default(trial, _inputs(model, frames))
        default_kept = judge.score(trial).kept
    with hushed():
        graph.write(trial, choice.ranges, calibration.biases, choice.in_float)
    score = judge.score(trial)
    return Int8Outcome(
        verdict=judged(score, keep, choice.score.kept >= keep),
        method=choice.method,
        float_layers=sum(graph.nodes[index].weights > 0 for index in choice.in_float),
        measure="accuracy" if judge.labelled else "agreement",
        photos=len(score.right),
        kept=score.kept,
        agreement=score.agreement,
        fp32_accuracy=float(score.reference_right.mean()) if judge.labelled else None,
        default_kept=default_kept,
    )


def judged(score: Score, keep: float, search_succeeded: bool) -> Verdict:
    if score.kept >= keep:
        return "kept"
    is_within_chance = keeps_accuracy(score.right, score.reference_right, keep) != "fail"
    return "undecided" if search_succeeded and is_within_chance else "rejected"


def _scorer(model: Model, photos: Photos) -> Scorer:
    answers = None
    if photos.truth:
        try:
            match = match_classes(model, photos)
            answers = [match.outputs[match.of_data[target]] for target in photos.truth]
        except NoMatchError:
            pass  # the outcome says that agreement was measured
    return Scorer(model, _frames(model, photos), answers)


def _frames(model: Model, photos: Photos) -> list[Frame]:
    return [read_pixels(path, model) for path in photos.paths]


def _inputs(model: Model, frames: list[Frame]) -> Iterator[Array]:
    assert model.normalization
    tensor = np.empty(model.input.shape, np.float32)
    sized = replace(model, resize="stretch")
    preprocess = make_preprocessor(sized, model.normalization, lambda: tensor)
    for frame in frames:
        preprocess(frame)
        yield tensor.copy()


def _calibrated(model: Model, graph: Graph, frames: list[Frame]) -> Calibration:
    assert model.normalization
    values = input_table(model.input, model.normalization)
    with hushed():
        return calibrate(graph, _inputs(model, frames), (float(values.min()), float(values.max())))
