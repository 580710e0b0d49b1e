"""What photos say of a graph: the range for each tensor's 256 levels, and each layer's cost."""

import math
from collections.abc import Iterable, Sequence, Set

import numpy as np

from edge.int8.equalise import gain_groups
from edge.int8.graph import LAYERS, Graph, Plan, Range, readers_of, writers_of
from edge.int8.layer import Array
from edge.int8.observed import Observed
from edge.int8.plan import float_results, int8_nodes, quantizations

# Beyond these an activation is flat, so levels spent there are wasted.
_SILU_FLOOR, _HARD_SWISH_FLOOR = -8.0, -3.0


class Calibration:
    """Only one photo's activations are in memory at a time."""

    def __init__(self, graph: Graph, inputs: Iterable[Array], span: Range):
        """`span` is the range of inputs that pixels can give."""
        self._graph, self._span = graph, span
        used = int8_nodes(graph) | {i for i, node in enumerate(graph.nodes) if node.kind in LAYERS}
        nodes = [graph.nodes[index] for index in sorted(used)]
        names = dict.fromkeys(name for node in nodes for name in (*node.inputs, *node.outputs))
        self.tensors: dict[str, Observed] = {}
        rng = np.random.default_rng(0)
        for name, tensor in graph.activations(inputs, list(names)):
            tensor = np.atleast_2d(tensor)
            if name not in self.tensors:
                self.tensors[name] = Observed(tensor.shape, graph.channel_axis)
            self.tensors[name].add(tensor, rng)
        for name, floor in _floors(graph).items():
            if name in self.tensors:
                self.tensors[name].floor = floor
        self._groups = gain_groups(graph, self.tensors)
        self._last = _last_tensors(graph)
        self._ranges: dict[tuple[str, str, bool], Range] = {}

    def plan(self, methods: Sequence[str], in_float: Set[int] = frozenset()) -> Plan:
        """`methods` has one for each node, which chooses the ranges of its outputs."""
        graph, writers = self._graph, writers_of(self._graph)
        chosen = int8_nodes(graph, in_float)
        floats = float_results(graph, chosen)
        usable = (group for group in self._groups if group.nodes <= chosen - floats)
        gains = {name: group.gains for group in usable for name in group.names}
        ranges = {
            name: self._range(name, methods[writers.get(name, 0)], gains.get(name))
            for name in self.tensors
        }
        means = {name: seen.means * gains.get(name, 1) for name, seen in self.tensors.items()}
        scales = quantizations(graph, chosen, ranges | {graph.input: self._span})
        return Plan(chosen, floats, scales, gains, means)

    def _range(self, name: str, method: str, gains: Array | None) -> Range:
        if name in self._last:  # clipping the scores would tie the best classes, or lose the boxes
            method = "min-max"
        if (key := (name, method, gains is None)) not in self._ranges:
            self._ranges[key] = self.tensors[name].range(method, gains)
        return self._ranges[key]

    def macs(self) -> Array:
        """Each node's multiply-adds."""
        macs = np.zeros(len(self._graph.nodes), np.float32)
        for index, node in enumerate(self._graph.nodes):
            if node.weights:
                values = math.prod(self.tensors[node.outputs[0]].shape)
                macs[index] = values * node.weights / len(self._graph.layer(index).bias)
        return macs


def _last_tensors(graph: Graph) -> set[str]:
    """Those that no INT8 layer comes after."""
    early: set[str] = set()
    chosen = int8_nodes(graph)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if (node.weights and index in chosen) or early.intersection(node.outputs):
            early.update(node.inputs)
    return {name for node in graph.nodes for name in node.outputs} - early


def _floors(graph: Graph) -> dict[str, float]:
    """For the tensors that only a SiLU or a hard-swish reads."""
    floors = {}
    for name, indices in readers_of(graph).items():
        first, last = graph.nodes[indices[0]], graph.nodes[indices[-1]]
        is_gated = last.kind == "multiply" and set(last.inputs) == {name, first.outputs[0]}
        kind = first.kind if len(indices) == 1 + is_gated else None
        if kind in ("hard_swish", "hard_sigmoid"):
            floors[name] = _HARD_SWISH_FLOOR
        elif kind == "sigmoid":
            floors[name] = _SILU_FLOOR
    return floors
