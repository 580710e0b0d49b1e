"""What a graph computes with, and how much: precision, parameters and multiply-accumulates."""

import re
from collections import Counter

from edge.runtimes.graph import Graph, Node, Tensor

_FLOAT_NAMES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "float64": "fp64"}


def precision(graph: Graph) -> str:
    """That of most of the arithmetic, since quantisers often leave some layers in float."""
    layers = graph.learnt_layers()
    is_counted = all(map(layer_macs, layers))
    work: Counter[str] = Counter()
    for node in layers:
        amount = layer_macs(node) if is_counted else node.inputs[1].origin().size
        work[layer_precision(node)] += amount or 0
    if not work:
        return _FLOAT_NAMES.get(graph.inputs[0].dtype, "int8")
    most = work.most_common(1)[0][0]
    is_rounded = any(output.scale for output in graph.outputs)  # float layers, 8-bit answers
    return "mixed" if most == "fp32" and (len(work) > 1 or is_rounded) else most


def layer_precision(node: Node) -> str:
    """`int8` only where the activations are 8-bit too. Otherwise such as w8a32, or w8dyn."""
    weights, activations = _stored_dtype(node.inputs[1]), _stored_dtype(node.inputs[0])
    if "int" not in weights:
        return _FLOAT_NAMES.get(node.inputs[1].origin().dtype, "fp32")
    if node.quantizes_on_the_fly:
        return f"w{_bits(weights)}dyn"
    name = f"w{_bits(weights)}a{_bits(activations)}"
    return "int8" if name == "w8a8" else name


def parameters(graph: Graph) -> int:
    """Weights and biases. Shapes, indices, scales and lone constants are not learnt."""
    learnt = {
        origin
        for node in graph.nodes
        if node.kind not in ("move", "quantize", "dequantize")
        for origin in (tensor.origin() for tensor in node.inputs)
        if origin.constant and (node.kind in ("conv", "dense") or _is_learnt(origin))
    }
    return sum(tensor.size or 0 for tensor in learnt)


def macs(graph: Graph) -> int | None:
    """Of convolutions and matrix products for one image, as papers count them."""
    counts = [layer_macs(node) for node in graph.layers()]
    if None in counts or any(node.kind == "uncounted" for node in graph.nodes):
        return None
    return sum(count or 0 for count in counts) or None


def layer_macs(node: Node) -> int | None:
    size = node.outputs[0].size
    return size * node.fan_in if size and node.fan_in else None


def _stored_dtype(tensor: Tensor) -> str:
    """A layer that is fused with the dequantiser before it reads that one's integers."""
    source = tensor
    while source.producer and source.producer.kind == "move":
        source = source.producer.inputs[0]
    if source.producer and source.producer.is_fused:
        return source.producer.inputs[0].dtype
    return tensor.origin().dtype if tensor.origin().constant else tensor.dtype


def _is_learnt(tensor: Tensor) -> bool:
    is_index = tensor.dtype in ("int32", "int64", "bool") and tensor.scale is None
    return not is_index and (tensor.size or 0) > 1


def _bits(dtype: str) -> str:
    return re.sub(r"\D", "", dtype) or "32"
