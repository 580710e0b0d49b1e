"""What the quantiser needs from a model file, and what it asks of one, whatever the format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.int8.layer import Array, Layer, RoundedLayer
from edge.records.model import Model

# A "move" only picks or rearranges values, so its output keeps its input's scale. A "pool" is one
# that treats each channel alone and leaves it in its place. An "other" has no quick INT8 kernel.
Kind = Literal[
    "conv",
    "dense",
    "add",
    "multiply",
    "mean",
    "pool",
    "move",
    "concat",
    "sigmoid",
    "hard_sigmoid",
    "hard_swish",
    "softmax",
    "other",
]
LAYERS = ("conv", "dense")
MOVES = ("move", "pool")

Range = tuple[float, float]
_LEAST_SCALE = 1e-7  # for a tensor that was 0 on every photo


@dataclass(frozen=True)
class Node:
    """An operator, with the ReLU or ReLU6 that follows it."""

    kind: Kind
    inputs: tuple[str, ...]  # the data that it computes on, without constants
    outputs: tuple[str, ...]
    weights: int = 0  # how many, in a convolution or a dense layer


class Quantization(NamedTuple):
    """A level of -128 to 127 stands for (level - zero_point) × scale."""

    scale: float
    zero_point: int

    @classmethod
    def of(cls, low: float, high: float) -> "Quantization":
        low, high = min(low, 0), max(high, 0)
        scale = float(np.float32(max((high - low) / 255, _LEAST_SCALE)))
        return cls(scale, round(-low / scale) - 128)

    @property
    def is_signed(self) -> bool:
        return self.zero_point > -128

    def levels(self, values: Array) -> NDArray[np.int8]:
        levels = np.rint(values / self.scale) + self.zero_point
        return np.asarray(levels.clip(-128, 127), np.int8)


PIXELS = Quantization.of(0, 255)
GATE = Quantization(1 / 256, -128)  # the only one that LiteRT allows a sigmoid


@dataclass(frozen=True)
class Plan:
    """One INT8 file."""

    nodes: frozenset[int]  # those that compute in INT8
    float_results: frozenset[int]  # the dense layers among them that only float nodes read
    tensors: dict[str, Quantization]  # all that those nodes read and write
    gains: dict[str, Array]  # some tensors hold each channel multiplied by one
    means: dict[str, Array]  # of each channel, with its gain

    def rounded(self, graph: "Graph", index: int) -> RoundedLayer:
        (source,), (result,) = graph.nodes[index].inputs, graph.nodes[index].outputs
        layer = graph.layer(index).equalised(self.gains.get(source), self.gains.get(result))
        return layer.rounded(self.tensors[source].scale, self.means[source])


class Graph(Protocol):
    nodes: list[Node]  # in the order in which they run
    input: str
    outputs: list[str]
    channel_axis: int  # of a feature map

    def __init__(self, model: Model, scratch: Path): ...

    def activations(
        self, inputs: Iterable[Array], names: Sequence[str]
    ) -> Iterator[tuple[str, Array]]:
        """The named tensors, for one input after another."""

    def layer(self, index: int) -> Layer: ...

    def write(self, path: Path, plan: Plan) -> None:
        """The outputs stay in float."""

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        """What the runtime's own quantiser gives when it is left to its defaults."""


def readers_of(graph: Graph) -> dict[str, list[int]]:
    readers = defaultdict(list)
    for index, node in enumerate(graph.nodes):
        for name in dict.fromkeys(node.inputs):
            readers[name].append(index)
    return readers


def writers_of(graph: Graph) -> dict[str, int]:
    return {name: index for index, node in enumerate(graph.nodes) for name in node.outputs}
