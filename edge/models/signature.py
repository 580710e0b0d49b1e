"""Decides whether a graph is an image classifier, and finds its image and its scores."""

from pathlib import Path

from edge.errors import InputError, OutOfScopeError
from edge.records.model import InputSpec, Size
from edge.runtimes.graph import Graph, Tensor

DEFAULT_SIZE = (224, 224)
MAX_INPUT_VALUES = 3 * 4096 * 4096
_IMAGE_DTYPES = ("float32", "float16", "float64", "uint8", "int8", "int16")
_COLOURS = (1, 3)
_SCOPE = "edge profiles image classifiers: one image in, one score for each class out."
_TASKS = {"detect": "an object detector", "segment": "a segmentation model"}


def refuse_other_tasks(path: Path, graph: Graph) -> None:
    task = graph.metadata.task
    if task not in (None, "classify"):
        raise OutOfScopeError(f"{path} is {_TASKS.get(task or '', f'a {task} model')}. {_SCOPE}")
    if len(graph.inputs) != 1:
        raise OutOfScopeError(
            f"{path} takes {len(graph.inputs)} inputs ({_listing(graph.inputs)}). {_SCOPE}"
        )


def image_input(path: Path, tensor: Tensor, size: Size) -> InputSpec:
    """How to feed an image. `size` fills a dynamic height and width."""
    declared = tensor.shape or ()
    layout = _layout(declared) if tensor.dtype in _IMAGE_DTYPES else None
    if layout is None:
        raise OutOfScopeError(f"{path} takes {tensor.describe()}, which is not an image. {_SCOPE}")
    open_lengths = {"n": 1, "c": 3, "w": size[0], "h": size[1]}
    axes = {
        name: length or open_lengths[name] for name, length in zip(layout, declared, strict=True)
    }
    spec = InputSpec(
        shape=tuple(axes.values()),
        layout="nchw" if layout.endswith("chw") else "nhwc",
        height=axes["h"],
        width=axes["w"],
        channels=axes.get("c", 1),
        dtype=tensor.dtype,
        scale=tensor.scale,
        zero_point=tensor.zero_point,
    )
    if axes.get("n", 1) != 1:
        raise InputError(
            f"{path} takes batches of exactly {axes['n']} images, and edge feeds one at a time. "
            "Export it with a batch of 1, or a dynamic batch."
        )
    if min(spec.shape) < 1 or spec.height * spec.width * spec.channels > MAX_INPUT_VALUES:
        raise InputError(
            f"{path} would take images of {spec.width}x{spec.height}; the limit is 4096x4096. "
            "Export it, or set --size, for smaller ones."
        )
    return spec


def _layout(shape: tuple[int | None, ...]) -> str | None:
    """A letter for each axis."""
    if len(shape) == 4:
        if shape[3] in _COLOURS and shape[1] not in _COLOURS:
            return "nhwc"
        if shape[1] in _COLOURS or shape[1] is None:
            return "nchw"
    if len(shape) == 3:
        if shape[2] in _COLOURS:
            return "hwc"
        return {3: "chw", 1: "nhw", None: "nhw"}.get(shape[0])
    return None


def score_output(path: Path, graph: Graph) -> int:
    """The index of the output that holds the scores."""
    # An ArgMax beside the scores is a whole number, and no rival.
    rivals = [t for t in graph.outputs if t.dtype.startswith("float") or t.scale or "8" in t.dtype]
    vectors = [tensor for tensor in rivals if _is_vector(tensor)]
    if any(_holds_boxes(tensor) for tensor in graph.outputs) or not vectors:
        raise OutOfScopeError(
            f"{path} {_what_else(graph)}: it gives {_listing(graph.outputs)}. {_SCOPE}"
        )
    least = min(map(_unlikeliness, vectors))
    best = [tensor for tensor in vectors if _unlikeliness(tensor) == least]
    if len({tensor.origin() for tensor in best}) > 1:
        raise InputError(
            f"{path} has {len(best)} outputs that could be the class scores "
            f"({_listing(best)}). Export it with only the one that you want."
        )
    return graph.outputs.index(best[0])


def _unlikeliness(tensor: Tensor) -> tuple[bool, int]:
    """Beside the scores there may be their maximum, their logits or the features before them."""
    return score_count(tensor) == 1, {"softmax": 0, "sigmoid": 1, "pool": 3}.get(ending(tensor), 2)


def score_count(tensor: Tensor) -> int | None:
    """None where only running the model can tell."""
    lengths = _long_axes(tensor)
    return None if tensor.shape is None else (lengths[0] if lengths else 1)


def ending(tensor: Tensor) -> str:
    """The kind of the operator that computed these values."""
    producer = tensor.origin().producer
    return producer.kind if producer else "other"


def doubts(image: InputSpec, scores: Tensor) -> list[str]:
    """Notes on a graph that is shaped like a classifier but may be something else."""
    notes = []
    if ending(scores) == "pool" and not _pools_class_maps(scores):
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
    if score_count(scores) == 1:
        notes.append("It has one output, read as the score of the second of two classes.")
    return notes


def _pools_class_maps(scores: Tensor) -> bool:
    """SqueezeNet ends in pooling too, over one map for each of ImageNet's classes."""
    return score_count(scores) in (1000, 1001)


def _long_axes(tensor: Tensor) -> list[int | None]:
    shape = tensor.shape or ()
    without_batch = shape[1:] if len(shape) > 1 and shape[0] is None else shape
    return [length for length in without_batch if length != 1]


def _is_vector(tensor: Tensor) -> bool:
    return len(_long_axes(tensor)) <= 1


def _holds_boxes(tensor: Tensor) -> bool:
    return len(_long_axes(tensor)) == 2 and _long_axes(tensor)[-1] == 4


def _what_else(graph: Graph) -> str:
    shapes = [_long_axes(tensor) for tensor in graph.outputs]
    if any(_holds_boxes(tensor) for tensor in graph.outputs):
        return "looks like an object detector"
    if all(not axes for axes in shapes):
        return "has no output with class scores"
    if len(shapes) == 1 and (len(shapes[0]) > 2 or "int" in graph.outputs[0].dtype):
        return "looks like a segmentation model or a feature extractor"
    return "looks like an object detector or a segmentation model"


def _listing(tensors: list[Tensor]) -> str:
    return ", ".join(tensor.describe() for tensor in tensors[:6]) + (
        ", ..." if len(tensors) > 6 else ""
    )
