"""A gain for each channel, so that the faint ones of a tensor get as many levels as the strong.

The layer that writes a tensor multiplies its weights by the gains and those that read it divide
theirs, which costs nothing (Nagel et al., 2019).
"""

import math
from typing import NamedTuple

import numpy as np

from edge.int8.graph import Graph, readers_of, writers_of
from edge.int8.layer import Array
from edge.int8.observed import Observed
from edge.int8.plan import int8_nodes
from edge.models.fingerprint import FIRST_LAYERS, LAST_LAYERS

STRENGTH = 0.6  # at 1, a faint channel has no room for a photo unlike the calibration's
MOST_GAIN = 32


class GainGroup(NamedTuple):
    """Tensors that must have the same gains."""

    names: set[str]
    gains: Array  # each at least 1, so a ReLU6 clips only what the calibration never saw
    nodes: set[int]  # that read or write them, all of which must be in INT8


def gain_groups(graph: Graph, tensors: dict[str, Observed]) -> list[GainGroup]:
    readers, writers = readers_of(graph), writers_of(graph)
    groups = {name: frozenset([name]) for name in tensors if name in writers}
    fixed = {*graph.outputs, *(tensors.keys() - writers), *_sketched_inputs(graph)}
    for index in int8_nodes(graph):
        node, tied = graph.nodes[index], _tied(graph, index, tensors)
        fixed |= {*node.inputs, *node.outputs}.difference(*tied)
        for names in tied:
            merged = frozenset(names).union(*(groups.get(name, ()) for name in names))
            groups |= dict.fromkeys(merged, merged)
    found = []
    for group in filter(fixed.isdisjoint, set(groups.values())):
        shares = np.max([tensors[name].channel_shares() for name in group], axis=0)
        gains = (shares.clip(1e-9) ** -STRENGTH).clip(1, MOST_GAIN)
        nodes = {index for name in group for index in (writers[name], *readers[name])}
        found.append(GainGroup(set(group), gains, nodes))
    return found


def _sketched_inputs(graph: Graph) -> set[str]:
    """Gains on these would change the weights by which the file is paired with its FP32 one."""
    layers = [index for index, node in enumerate(graph.nodes) if node.weights]
    sketched = layers[:FIRST_LAYERS] + layers[-LAST_LAYERS:]
    mixing = (index for index in sketched if graph.layer(index).inputs_per_group > 1)
    return {graph.nodes[index].inputs[0] for index in mixing}


def _tied(graph: Graph, index: int, tensors: dict[str, Observed]) -> list[set[str]]:
    """The sets of a node's tensors that may take gains, each set the same ones."""
    node = graph.nodes[index]
    source = max(node.inputs, key=lambda name: math.prod(tensors[name].shape))
    result = node.outputs[0]
    is_map = len(tensors[source].shape) == 4
    if node.kind == "conv":
        return [{source}, {result}] if is_map else []
    if node.kind == "dense":
        is_by_channel = tensors[source].channels == graph.layer(index).inputs_per_group
        return [{source}, {result}] if is_by_channel and not is_map else []
    is_sum_of_two = node.kind == "add" and len(node.inputs) == 2
    is_square = len(node.inputs) > len(set(node.inputs))
    if not (is_sum_of_two or node.kind in ("pool", "mean", "multiply")) or is_square:
        return []
    names = {result, *node.inputs} if is_sum_of_two else {result, source}
    keeps_channels = len({tensors[name].channels for name in names}) == 1
    return [names] if is_map and keeps_channels else []
