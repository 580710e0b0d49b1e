"""What photos say of a graph: the range for each tensor's 256 levels, and each layer's bias."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edge.int8.graph import Array, Biases, Graph, Layer, Ranges

SAMPLED_VALUES = 4096  # of each tensor, for each photo
PERCENTILES = (99.99, 99.9)
# Below these, hard-swish gives 0 and SiLU nearly 0, so levels spent there are wasted.
_FLOORS = {frozenset({"HardSwish"}): -3.0, frozenset({"Sigmoid", "Mul"}): -8.0}

WEIGHT_LEVELS = 127  # on each side of 0, for each output channel, in both quantisers


@dataclass(frozen=True)
class Calibration:
    methods: dict[str, Ranges]
    biases: Biases


def calibrate(graph: Graph, inputs: Iterable[Array], span: tuple[float, float]) -> Calibration:
    """`span` is the range of inputs that pixels can give."""
    rng = np.random.default_rng(0)
    extremes: dict[str, list[tuple[float, float]]] = defaultdict(list)
    samples: dict[str, list[Array]] = defaultdict(list)
    means: dict[str, list[Array]] = {node.inputs[0]: [] for node in graph.nodes if node.weights}
    for name, tensor in graph.activations(inputs):
        if tensor.dtype != np.float32:
            continue
        if name in means and tensor.ndim > 1:
            others = np.delete(np.arange(tensor.ndim), graph.channel_axis)
            means[name].append(tensor.mean(tuple(others)))
        values = tensor.ravel()
        if values.size and np.isinf(values.min()):  # the padding before a max pool
            values = values[np.isfinite(values)]
        if values.size:
            extremes[name].append((values.min(), values.max()))
            is_large = values.size > SAMPLED_VALUES
            # A view would keep the runtime's whole buffer alive.
            samples[name].append(rng.choice(values, SAMPLED_VALUES) if is_large else values.copy())
    return Calibration(_methods(graph, extremes, samples, span), _biases(graph, means))


def _biases(graph: Graph, means: dict[str, list[Array]]) -> Biases:
    biases = {}
    for index, layer in graph.layers():
        seen = means[graph.nodes[index].inputs[0]]
        # Not so where a dense layer flattens its own input.
        if seen and len(seen[0]) % layer.weights.shape[2] == 0:
            biases[index] = corrected_bias(layer, np.mean(seen, axis=0))
    return biases


def _methods(
    graph: Graph,
    extremes: dict[str, list[tuple[float, float]]],
    samples: dict[str, list[Array]],
    span: tuple[float, float],
) -> dict[str, Ranges]:
    widest = {name: (float(np.min(e)), float(np.max(e))) for name, e in extremes.items()}
    methods = {"min-max": widest}
    for percentile in PERCENTILES:
        cuts = (100 - percentile, percentile)
        methods[f"percentile {percentile}"] = {
            name: tuple(np.percentile(np.concatenate(parts), cuts).tolist())
            for name, parts in samples.items()
        }
    methods["least squares"] = {
        name: _least_squares(np.concatenate(parts), *widest[name])
        for name, parts in samples.items()
    }
    # Clipping the scores would tie the best classes, and clipping the input would lose pixels.
    fixed = {name: widest[name] for name in graph.outputs if name in widest}
    fixed |= dict.fromkeys(_input_views(graph), span)
    floors = _floors(graph)
    return {
        method: {n: (max(low, floors.get(n, low)), high) for n, (low, high) in ranges.items()}
        | fixed
        for method, ranges in methods.items()
    }


def _least_squares(values: Array, low: float, high: float) -> tuple[float, float]:
    """The range for which the errors of rounding and of clipping together are least."""
    counts, edges = np.histogram(values[values != 0], 1024, (low, high + 1e-6))  # 0 is exact
    centres = (edges[:-1] + edges[1:]) / 2
    shares = np.linspace(0.1, 1, 37)
    lows, highs = min(low, 0) * shares, max(high, 0) * shares
    below = np.maximum(lows[:, None] - centres, 0) ** 2 @ counts
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ counts
    rounding = counts.sum() * ((highs - lows[:, None]) / 255) ** 2 / 12
    row, column = divmod(int((below[:, None] + above + rounding).argmin()), len(shares))
    return float(lows[row]), float(highs[column])


def _input_views(graph: Graph) -> set[str]:
    names = {graph.input}
    for node in graph.nodes:
        if node.kind in ("Reshape", "Transpose") and node.inputs[0] in names:
            names.update(node.outputs)
    return names


def _floors(graph: Graph) -> dict[str, float]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for name in node.inputs:
            readers[name].append(node)
    floors = {}
    for name, nodes in readers.items():
        floor = _FLOORS.get(frozenset(node.kind for node in nodes))
        gates = {name, *(node.outputs[0] for node in nodes if node.kind == "Sigmoid")}
        if floor and all(set(node.inputs) <= gates for node in nodes):
            floors[name] = floor
    return floors


def corrected_bias(layer: Layer, input_means: Array) -> Array:
    """The bias that cancels the mean error of the layer's rounded weights (Nagel et al., 2019)."""
    weights = layer.weights
    steps = np.abs(weights).max((1, 2), keepdims=True).clip(1e-20) / WEIGHT_LEVELS
    errors = ((weights / steps).round() * steps - weights).sum(1)
    by_group = input_means.reshape(-1, errors.shape[1])
    means = by_group.repeat(len(errors) // len(by_group), axis=0)
    return np.asarray(layer.bias - (errors * means).sum(1), np.float32)
