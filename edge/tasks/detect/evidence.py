"""What a graph's operators and weights show of the detector that it holds, in any format."""

from collections.abc import Iterator

import numpy as np

from edge.runtimes.graph import Graph, Node, Tensor

# Names are compared in lower case and without underscores, which serves every format.
_JOINS = {"concat", "concatenation", "qlinearconcat"}
_SLICES = {"slice", "stridedslice"}
_SPLITS = {"split", "splitv", "variadicsplit"}
_REARRANGES = {"pad", "padv2", "spacetodepth", *_JOINS, *_SLICES}
_SELECTS = {"topk", "topkv2", "nonmaxsuppression", "nonmaxsuppressionv4", "nonmaxsuppressionv5"}
# A first layer's filters, with their batch norm folded in, are about as long as one over their
# input's spread: 0.03 in YOLOX, which takes 0-255, and from 0.4 to 19 in those that take less.
_LONGEST_FOR_BYTES = 0.15


def has_exponential(graph: Graph) -> bool:
    return any(_name(node) == "exp" for node in graph.nodes)


def has_softmax(graph: Graph) -> bool:
    """YOLOv8 gives each side of a box as a distribution."""
    return any(node.kind == "softmax" for node in graph.nodes)


def selects_boxes(graph: Graph) -> bool:
    return any(_name(node) in _SELECTS for node in graph.nodes)


def samples_features(graph: Graph) -> bool:
    """As the deformable attention of RT-DETR does."""
    return any(_name(node) == "gridsample" for node in graph.nodes)


def is_mobile_network(graph: Graph) -> bool:
    """Depthwise layers and no swish: MobileNet, MobileDet or EfficientNet-Lite."""
    sigmoids = sum(node.kind == "sigmoid" for node in graph.nodes)
    return sigmoids <= 1 and any(_name(node) == "depthwiseconv2d" for node in graph.nodes)


def sigmoid_values(output: Tensor) -> int:
    """How many of its values come straight from a sigmoid; 0 if that cannot be told."""
    sizes = [part.size for part in _parts(output) if _is_sigmoid(part)]
    return 0 if None in sizes else sum(filter(None, sizes))


def starts_undecoded(output: Tensor) -> bool:
    """Whether its first columns are a convolution's results as they came."""
    node = next(_parts(output)).producer
    if node and _name(node) == "add" and node.inputs[1].origin().constant:  # a separate bias
        node = node.inputs[0].origin().producer
    return bool(node and node.kind == "conv")


def takes_pixels_as_given(graph: Graph) -> bool:
    """False if the graph scales or reorders the colours itself, before its first layer."""
    pending = [layer.inputs[0] for layer in graph.layers()[:1]]
    seen = set()
    while pending:
        tensor = pending.pop().origin()
        if tensor in seen or not (node := tensor.producer):
            continue
        seen.add(tensor)
        takes_one_colour = _name(node) in _SLICES and 3 not in (tensor.shape or (3,))
        if _name(node) not in _REARRANGES or takes_one_colour:
            return False
        pending += node.inputs if _name(node) in _JOINS else node.inputs[:1]
    return True


def is_scaled_for_bytes(graph: Graph) -> bool | None:
    """Whether its first layer was trained on 0-255. None if its weights cannot be read."""
    read = next((layer.weights for layer in graph.layers()), None)
    try:
        weights = read() if read else np.empty(0)
    except (ValueError, LookupError):
        return None
    if not weights.any():
        return None
    lengths = np.linalg.norm(weights.reshape(len(weights), -1), axis=1)
    return bool(np.median(lengths) < _LONGEST_FOR_BYTES)


def _name(node: Node) -> str:
    return node.operator.lower().replace("_", "")


def _parts(output: Tensor) -> Iterator[Tensor]:
    """The tensors that were joined to make it, in order."""
    pending, seen = [output], set()
    while pending:
        tensor = pending.pop().origin()
        if (node := tensor.producer) and _name(node) in _JOINS and tensor not in seen:
            seen.add(tensor)
            pending += reversed(node.inputs)
        else:
            yield tensor


def _is_sigmoid(part: Tensor) -> bool:
    node = part.producer
    if node and _name(node) in _SLICES | _SPLITS:
        source = max(node.inputs, key=lambda tensor: not tensor.constant)
        node = source.origin().producer
    return bool(node and node.kind == "sigmoid")
