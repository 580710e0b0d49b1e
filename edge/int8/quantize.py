"""The quantiser's one entry: calibrate, search, then judge on photos that neither used."""

import tempfile
from collections.abc import Callable, Iterator, Set
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.errors import EdgeError, InputError
from edge.frames.images import map_ahead, read_image
from edge.frames.stream import Frame
from edge.int8.calibration import Calibration
from edge.int8.drift import DriftMeter, variant_of
from edge.int8.graph import Graph
from edge.int8.judge import Judge, share_kept
from edge.int8.layer import Array
from edge.int8.litert_graph import LiteRTGraph
from edge.int8.onnx_graph import OnnxGraph
from edge.int8.outcome import Int8Outcome
from edge.int8.plan import int8_nodes
from edge.int8.search import Search
from edge.models.preprocess import input_table, make_preprocessor, source_size
from edge.photos import Photos, Splits, at_most, synthetic_pixels
from edge.progress import hushed, status
from edge.records.conventions import CONVENTIONS
from edge.records.model import InputSpec, Model
from edge.store.files import write_file
from edge.tasks.other import Other
from edge.tasks.pipeline import probe, warmed_up
from edge.wording import reason_of

FORMATS: dict[str, type[Graph]] = {"litert": LiteRTGraph, "onnxruntime": OnnxGraph}

CALIBRATION_PHOTOS = 64
SEARCH_PHOTOS = 200
SYNTHETIC_IMAGES = 2
REJECTED_SUFFIX = ".rejected"


def quantize(
    model: Model,
    path: Path,
    splits: Splits | None,
    keep: float,
    compare: bool = False,
    *,
    on_progress: Callable[[str], None] | None = None,
) -> Int8Outcome:
    """Writes `path`, or `path`.rejected. With no photos the file is only good for timing.

    With no `splits.test` it writes the best file that it found, for the caller to judge.
    `on_progress` hears of each step, and then nothing is printed.
    """
    with (
        tempfile.TemporaryDirectory() as scratch,
        status(f"Quantising {path.name}", on_progress) as report,
    ):
        trial = Path(scratch, "trial" + path.suffix)
        try:
            outcome = _quantized(probe(model), trial, splits, keep, compare, report)
        except (EdgeError, OSError):
            raise
        except Exception as error:  # the runtimes and onnx raise all kinds
            raise EdgeError(
                f"{Path(model.file).name} cannot be quantised ({reason_of(error)}). "
                "Export it again with standard operators, or ship it as it is."
            ) from error
        rejected = path.with_name(path.name + REJECTED_SUFFIX)
        written = rejected if outcome.verdict == "rejected" else path
        write_file(written, trial.read_bytes())
        if written != rejected:
            rejected.unlink(missing_ok=True)
    return replace(outcome, file=written.name)


def _quantized(
    model: Model,
    trial: Path,
    splits: Splits | None,
    keep: float,
    compare: bool,
    report: Callable[[str], None],
) -> Int8Outcome:
    report("Calibrating")
    graph = _graph_of(model, trial.parent)
    if splits:
        frames = _frames(model, at_most(splits.train, CALIBRATION_PHOTOS))
    else:
        frames = synthetic_pixels(model, SYNTHETIC_IMAGES)
    calibration = _calibrated(model, graph, frames)
    if not splits:
        graph.write(trial, calibration.plan(["min-max"] * len(graph.nodes)))
        warmed_up(variant_of(model, trial), threads=1)  # proves that the runtime takes it
        return _unchecked(graph, "min-max", frozenset())
    meter = DriftMeter(model, _frames(model, at_most(splits.validation, SEARCH_PHOTOS)))
    search = Search(graph, calibration, trial, meter, keep, report)
    choice = search.run()
    outcome = replace(_unchecked(graph, choice.method, choice.in_float), drift=choice.drift)
    if not (splits.test and splits.test.files):
        return outcome
    if model.task == Other.name:  # the drift is all that can be known of it
        return outcome if search.is_enough(choice) else replace(outcome, verdict="rejected")
    judge = Judge(model, splits, report)
    if compare:
        with hushed():
            graph.write_default(default := trial.with_stem("default"), _inputs(model, frames))
        outcome = replace(outcome, default_kept=share_kept(judge.compare(default)))
    return judge.judged(outcome, trial, keep, search.is_enough(choice))


def _graph_of(model: Model, scratch: Path) -> Graph:
    graph = FORMATS[model.runtime](model, scratch)
    if not any(graph.nodes[index].weights for index in int8_nodes(graph)):
        raise InputError(
            f"{model.file} has no float convolution or dense layer, so INT8 would save nothing. "
            "Ship it as it is."
        )
    return graph


def _unchecked(graph: Graph, method: str, in_float: Set[int]) -> Int8Outcome:
    layers = {index for index, node in enumerate(graph.nodes) if node.weights}
    floats = layers - int8_nodes(graph, in_float)
    return Int8Outcome(
        verdict="unchecked", method=method, layers=len(layers), float_layers=len(floats)
    )


def _frames(model: Model, photos: Photos) -> list[Frame]:
    """As pixels, but stretched, cropped or letterboxed by the model's own preprocessing."""
    shape = (model.input.height, model.input.width, 3)
    pixels = InputSpec(
        shape=shape, layout="nhwc", height=shape[0], width=shape[1], channels=3, dtype="uint8"
    )

    def read(path: Path) -> Frame:
        frame = np.empty(shape, np.uint8)
        resize = make_preprocessor(replace(model, input=pixels), CONVENTIONS["raw"], lambda: frame)
        resize(read_image(path, source_size(model)))
        return frame

    return list(map_ahead(read, photos.paths, usable_cores()))


def _inputs(model: Model, frames: list[Frame]) -> Iterator[Array]:
    assert model.normalization
    is_float = "float" in model.input.dtype  # an FP16 graph is read as FP32
    spec = replace(model.input, dtype="float32") if is_float else model.input
    tensor = np.empty(spec.shape, spec.dtype)
    sized = replace(model, input=spec, resize="stretch")
    preprocess = make_preprocessor(sized, model.normalization, lambda: tensor)
    for frame in frames:
        preprocess(frame)
        yield tensor.copy()


def _calibrated(model: Model, graph: Graph, frames: list[Frame]) -> Calibration:
    assert model.normalization
    values = input_table(model.input, model.normalization)
    return Calibration(graph, _inputs(model, frames), (float(values.min()), float(values.max())))
