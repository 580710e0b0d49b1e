"""Sketches a graph's weights, so that a network is recognised in any format and precision."""

import hashlib
import math

import numpy as np
from numpy.typing import NDArray

from edge.records.model import Fingerprint, LayerSketch
from edge.runtimes.graph import Graph, Node, Tensor

FIRST_LAYERS, LAST_LAYERS = 2, 3
_CHANNELS = 9


def fingerprint(graph: Graph) -> Fingerprint:
    layers = graph.learnt_layers()
    if not layers:
        return Fingerprint()
    # Sorted, because exporters list parallel branches in different orders.
    sizes = sorted(node.inputs[1].origin().size or 0 for node in layers)
    chosen = layers[:FIRST_LAYERS] + (_heads(graph) or layers[FIRST_LAYERS:])[-LAST_LAYERS:]
    sketches = list(map(_sketch, chosen))
    return Fingerprint(
        structure=hashlib.sha256(str(sizes).encode()).hexdigest()[:12],
        # Without the last layer, two heads on one backbone would look the same.
        layers=[sketch for sketch in sketches if sketch] if sketches[-1] else [],
    )


def _heads(graph: Graph) -> list[Node]:
    """The last layers of parallel branches, as a detector has, in an order of our own."""
    learnt = {id(node) for node in graph.learnt_layers()}
    feeding: set[Tensor] = set()  # those that reach a learnt layer
    heads = []
    for node in reversed(graph.nodes):
        is_last = feeding.isdisjoint(node.outputs)
        if id(node) in learnt and is_last:
            heads.append(node)
        if id(node) in learnt or not is_last:
            feeding.update(node.inputs)
    if len(heads) < LAST_LAYERS or not all(node.outputs[0].size for node in heads):
        return []
    return sorted(heads, key=lambda node: (node.outputs[0].size, node.inputs[1].origin().size))


def _sketch(layer: Node) -> LayerSketch | None:
    try:
        weights = layer.weights() if layer.weights else np.empty(0)
    except (ValueError, LookupError):
        return None  # whether a damaged file still runs is for its runtime to say
    if not weights.size:
        return None
    outputs = len(weights)
    picked = sorted(set(np.linspace(0, outputs - 1, _CHANNELS).astype(int)))
    channels = [_channel(weights[index].astype(np.float64).ravel()) for index in picked]
    return LayerSketch(outputs, weights.size // outputs, channels)


def _channel(weights: NDArray[np.float64]) -> tuple[int, int, int]:
    """The first weight, the last and the sum of all, which are the same in NCHW and NHWC.

    Each is in hundredths of the channel's RMS, so a folded batch norm or a wrong scale cancels.
    """
    rms = math.sqrt(np.square(weights).mean())
    if not 0 < rms < math.inf:
        return 0, 0, 0
    figures = weights[0], weights[-1], weights.sum() / math.sqrt(weights.size)
    first, last, total = (round(100 * figure / rms) for figure in figures)
    return first, last, total
