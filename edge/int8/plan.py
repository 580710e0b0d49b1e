"""Which operators compute in INT8, and on what scales."""

from collections.abc import Set

from edge.int8.graph import (
    GATE,
    LAYERS,
    MOVES,
    Graph,
    Plan,
    Quantization,
    Range,
    readers_of,
    writers_of,
)
from edge.int8.layer import Array

_ALWAYS_FLOAT = ("other", "softmax", "hard_swish")


def int8_nodes(graph: Graph, in_float: Set[int] = frozenset()) -> frozenset[int]:
    """The layers, and the operators that lead from one to another with nothing in float between.

    So a detector's decoding, which mixes pixels with scores, stays in float, as do the residual
    stream and the attention of a transformer.
    """
    nodes, readers, writers = graph.nodes, readers_of(graph), writers_of(graph)
    chosen = {i for i, node in enumerate(nodes) if node.kind not in _ALWAYS_FLOAT}
    chosen -= in_float | _expectations(graph)

    def is_between(index: int) -> bool:
        node = nodes[index]
        is_fed = all(name == graph.input or writers.get(name) in chosen for name in node.inputs)
        is_read = any(chosen.intersection(readers[name]) for name in node.outputs)
        return (
            bool(node.inputs) and is_fed and is_read and set(node.outputs).isdisjoint(graph.outputs)
        )

    while stray := {i for i in chosen if nodes[i].kind not in LAYERS and not is_between(i)}:
        chosen -= stray
    return frozenset(chosen)


def _expectations(graph: Graph) -> set[int]:
    """The layers that read a softmax. YOLO's turns a distribution into the edge of a box."""
    shares: set[str] = set()
    for node in graph.nodes:
        if node.kind == "softmax" or (node.kind == "move" and shares.intersection(node.inputs)):
            shares.update(node.outputs)
    layers = (index for index, node in enumerate(graph.nodes) if node.kind in LAYERS)
    return {index for index in layers if graph.nodes[index].inputs[0] in shares}


def make_plan(
    graph: Graph, ranges: dict[str, Range], means: dict[str, Array], in_float: Set[int]
) -> Plan:
    chosen, readers = int8_nodes(graph, in_float), readers_of(graph)
    tensors = {name: Quantization.of(*each) for name, each in ranges.items()}
    # What only a concatenation reads is made on its scale, which saves a conversion.
    for index in sorted(chosen, reverse=True):
        if (node := graph.nodes[index]).kind == "concat":
            own = [name for name in node.inputs if readers[name] == [index] and name != graph.input]
            tensors |= dict.fromkeys(own, tensors[node.outputs[0]])
    float_results = set()
    for index in sorted(chosen):
        node = graph.nodes[index]
        if node.kind in MOVES:
            tensors |= dict.fromkeys(node.outputs, tensors[node.inputs[0]])
        elif node.kind in ("sigmoid", "hard_sigmoid"):
            tensors[node.outputs[0]] = GATE
        elif node.kind == "dense" and chosen.isdisjoint(readers[node.outputs[0]]):
            float_results.add(index)
    return Plan(chosen, frozenset(float_results), tensors, means)
