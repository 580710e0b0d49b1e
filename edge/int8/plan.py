"""Which operators compute in INT8, and on what scales."""

from collections.abc import Set

from edge.int8.graph import (
    GATE,
    LAYERS,
    MOVES,
    Graph,
    Quantization,
    Range,
    readers_of,
    writers_of,
)

_ALWAYS_FLOAT = ("other", "softmax")


def int8_nodes(graph: Graph, in_float: Set[int] = frozenset()) -> frozenset[int]:
    """The layers, and the operators that lead from one to another with nothing in float between.

    So a detector's decoding, which mixes pixels with scores, stays in float, as do the residual
    stream and the attention of a transformer.
    """
    nodes, readers, writers = graph.nodes, readers_of(graph), writers_of(graph)
    chosen = {i for i, node in enumerate(nodes) if node.kind not in _ALWAYS_FLOAT}
    chosen -= in_float | _expectations(graph)

    # Squeeze-and-excite magnifies the rounding of a hard-swish's small values.
    swishes = (index for index, node in enumerate(nodes) if node.kind == "hard_swish")
    chosen -= {index for index in swishes if len(readers[nodes[index].outputs[0]]) > 1}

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


def float_results(graph: Graph, chosen: frozenset[int]) -> frozenset[int]:
    """The dense layers that only float nodes read, whose results then need no rounding."""
    readers = readers_of(graph)
    dense = (index for index in chosen if graph.nodes[index].kind == "dense")
    return frozenset(i for i in dense if chosen.isdisjoint(readers[graph.nodes[i].outputs[0]]))


def quantizations(
    graph: Graph, chosen: frozenset[int], ranges: dict[str, Range]
) -> dict[str, Quantization]:
    """Each tensor's, from its own range unless the operator that writes it has no choice."""
    readers = readers_of(graph)
    tensors = {name: Quantization.of(*each) for name, each in ranges.items()}
    # What only a concatenation reads is made on its scale, which saves a conversion. But ONNX
    # Runtime runs a layer in float if its ReLU's results go on a scale that has negative values.
    for index in sorted(chosen, reverse=True):
        if (node := graph.nodes[index]).kind == "concat":
            shared = tensors[node.outputs[0]]
            for name in set(node.inputs) - {graph.input}:
                if readers[name] == [index] and tensors[name].is_signed >= shared.is_signed:
                    tensors[name] = shared
    for node in (graph.nodes[index] for index in sorted(chosen)):
        if node.kind in MOVES:
            tensors |= dict.fromkeys(node.outputs, tensors[node.inputs[0]])
        elif node.kind in ("sigmoid", "hard_sigmoid"):
            tensors[node.outputs[0]] = GATE
    return tensors
