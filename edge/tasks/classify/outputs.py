"""Finds the class scores among a graph's outputs."""

from pathlib import Path

from msgspec.structs import replace

from edge.errors import OutOfScopeError
from edge.records.model import InputSpec, Model
from edge.runtimes.graph import Graph, Tensor
from edge.runtimes.image_input import describe_tensors


class RivalScoresError(OutOfScopeError):
    """Its text is a note on the model, which is still timed."""


def with_outputs(model: Model, graph: Graph) -> Model:
    index = _score_output(Path(model.file), graph)
    scores = graph.outputs[index]
    count = _score_count(scores)
    return replace(
        model,
        output_index=index,
        output_keys=scores.keys,
        output_kind="probabilities"
        if _last_operator(scores) in ("softmax", "sigmoid")
        else "logits",
        output_scale=scores.scale,
        output_zero_point=scores.zero_point,
        class_count=max(2, count) if count else 0,
        notes=[*model.notes, *_notes(model.input, scores)],
    )


def _score_output(path: Path, graph: Graph) -> int:
    """The index of the output that holds the scores."""
    # An ArgMax beside the scores is a whole number, and no rival.
    rivals = [t for t in graph.outputs if t.dtype.startswith("float") or t.scale or "8" in t.dtype]
    vectors = [tensor for tensor in rivals if _is_vector(tensor)]
    if any(_holds_boxes(tensor) for tensor in graph.outputs) or not vectors:
        raise OutOfScopeError(f"{path} gives {describe_tensors(graph.outputs)}: no class scores.")
    least = min(map(_unlikeliness, vectors))
    best = [tensor for tensor in vectors if _unlikeliness(tensor) == least]
    if len({tensor.origin() for tensor in best}) > 1:
        raise RivalScoresError(
            f"It has {len(best)} outputs that could be the class scores "
            f"({describe_tensors(best)}). To classify, export it with only the one that you want."
        )
    return graph.outputs.index(best[0])


def _unlikeliness(tensor: Tensor) -> tuple[bool, int]:
    """Beside the scores there may be their maximum, their logits or the features before them."""
    return _score_count(tensor) == 1, {"softmax": 0, "sigmoid": 1, "pool": 3}.get(
        _last_operator(tensor), 2
    )


def _score_count(tensor: Tensor) -> int | None:
    """None where only running the model can tell."""
    lengths = _long_axes(tensor)
    return None if tensor.shape is None else (lengths[0] if lengths else 1)


def _last_operator(tensor: Tensor) -> str:
    """The kind of the operator that computed these values."""
    producer = tensor.origin().producer
    return producer.kind if producer else "other"


def _notes(image: InputSpec, scores: Tensor) -> list[str]:
    """Notes on a graph that is shaped like a classifier but may be something else."""
    notes = []
    if _last_operator(scores) == "pool" and not _pools_class_maps(scores):
        notes.append(
            "It ends in pooling, with no classifier layer: "
            "its outputs may be an embedding, not class scores."
        )
    short, long = sorted((image.height, image.width))
    if image.channels == 1 and long > 3 * short:
        notes.append(
            f"Its {image.width}x{image.height} grey input is shaped like an audio spectrogram: "
            "if it is one, its labels for photos mean nothing."
        )
    if _score_count(scores) == 1:
        notes.append("It has one output, read as the score of the second of two classes.")
    return notes


def _pools_class_maps(scores: Tensor) -> bool:
    """SqueezeNet ends in pooling too, over one map for each of ImageNet's classes."""
    return _score_count(scores) in (1000, 1001)


def _long_axes(tensor: Tensor) -> list[int | None]:
    shape = tensor.shape or ()
    without_batch = shape[1:] if len(shape) > 1 and shape[0] is None else shape
    return [length for length in without_batch if length != 1]


def _is_vector(tensor: Tensor) -> bool:
    return len(_long_axes(tensor)) <= 1


def _holds_boxes(tensor: Tensor) -> bool:
    return len(_long_axes(tensor)) == 2 and _long_axes(tensor)[-1] == 4
