"""What photos say of a graph: the range for each tensor's 256 levels, and each layer's cost."""

import math
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from edge.int8.graph import LAYERS, Graph, Range, readers_of
from edge.int8.layer import Array
from edge.int8.plan import int8_nodes

SAMPLED_VALUES = 2048  # of each tensor, for each photo
# Beyond these an activation is flat, so levels spent there are wasted.
_SILU_FLOOR, _HARD_SWISH_FLOOR = -8.0, -3.0


class Observed:
    """One tensor's extremes and mean, channel by channel, and a sample of its values."""

    def __init__(self, shape: tuple[int, ...], channel_axis: int):
        self.shape = shape
        self._axis = channel_axis % len(shape) if len(shape) == 4 else len(shape) - 1
        self.lows = np.full(shape[self._axis], np.inf, np.float32)
        self.highs = -self.lows
        self._sums = np.zeros_like(self.lows)
        self._samples: list[Array] = []

    def add(self, tensor: Array, rng: np.random.Generator) -> None:
        lows = self._reduced(np.minimum, tensor)
        if not np.isfinite(lows).all():  # the padding before a max pool
            tensor = np.nan_to_num(tensor, posinf=0, neginf=0)
            lows = self._reduced(np.minimum, tensor)
        self.lows = np.minimum(self.lows, lows)
        self.highs = np.maximum(self.highs, self._reduced(np.maximum, tensor))
        self._sums += self._reduced(np.add, tensor) * (len(lows) / tensor.size)
        inner = math.prod(tensor.shape[self._axis + 1 :])
        by_place = tensor.reshape(-1, len(lows), inner)
        places = rng.integers(tensor.size // len(lows), size=math.ceil(SAMPLED_VALUES / len(lows)))
        self._samples.append(by_place[places // inner, :, places % inner])

    @property
    def means(self) -> Array:
        return np.asarray(self._sums / len(self._samples), np.float32)

    @property
    def samples(self) -> Array:
        """Place × channel."""
        return np.concatenate(self._samples)

    def _reduced(self, operation: np.ufunc, tensor: Array) -> Array:
        """One axis at a time, outermost first, which numpy does many times faster."""
        axes = (0 if axis < self._axis else 1 for axis in range(tensor.ndim) if axis != self._axis)
        return reduce(lambda values, axis: operation.reduce(values, axis), axes, tensor)


def _least_squares(values: Array, low: float, high: float) -> Range:
    """The range for which the errors of rounding and of clipping together are least."""
    counts, edges = np.histogram(values[values != 0], 512, (low, high + 1e-3))  # 0 is exact
    centres = (edges[:-1] + edges[1:]) / 2
    shares = np.linspace(1, 0.1, 37)
    lows, highs = min(low, 0) * shares, max(high, 0) * shares
    below = np.maximum(lows[:, None] - centres, 0) ** 2 @ counts
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ counts
    rounding = counts.sum() * ((highs - lows[:, None]) / 255) ** 2 / 12
    row, column = divmod(int((below[:, None] + above + rounding).argmin()), len(shares))
    return float(lows[row]), float(highs[column])


def _percentile(share: float) -> Callable[[Array, float, float], Range]:
    return lambda values, *_: tuple(np.percentile(values, (100 - share, share)).tolist())


# In the order in which the search tries them.
METHODS: dict[str, Callable[[Array, float, float], Range]] = {
    "least squares": _least_squares,
    "percentile 99.99": _percentile(99.99),
    "min-max": lambda _, low, high: (low, high),
    "percentile 99.9": _percentile(99.9),
}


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
        self.means = {name: each.means for name, each in self.tensors.items()}

    def ranges(self, method: str) -> dict[str, Range]:
        floors, last = _floors(self._graph), _last_tensors(self._graph)
        ranges = {}
        for name, seen in self.tensors.items():
            low = max(float(seen.lows.min()), floors.get(name, -math.inf))
            high = max(float(seen.highs.max()), low)
            # Clipping the scores would tie the best classes, or lose the rare boxes.
            choose = METHODS["min-max" if name in last else method]
            ranges[name] = choose(seen.samples.clip(low, None), low, high)
        return ranges | {self._graph.input: self._span}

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
