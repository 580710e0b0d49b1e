"""A model file's graph, in terms that hold for every format."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edge.parsing.metadata import Metadata
from edge.runtimes.session import Array

# "move" hands its first input's values on: a reshape, a transpose, a cast.
# "uncounted" has multiplications that we cannot count, such as a recurrent layer's.
Kind = Literal[
    "conv",
    "dense",
    "quantize",
    "dequantize",
    "move",
    "pool",
    "softmax",
    "sigmoid",
    "uncounted",
    "other",
]
EIGHT_BIT = ("int8", "uint8")
SSD_OPERATOR = "TFLite_Detection_PostProcess"


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int | None, ...] | None  # None for an axis, or a rank, that the file leaves open
    scale: float | None = None
    zero_point: int = 0
    constant: bool = False
    keys: list[str | int] = field(default_factory=list)  # if it leaves the graph as a map
    producer: "Node | None" = field(default=None, repr=False)

    @property
    def size(self) -> int | None:
        if self.shape is None or None in self.shape:
            return None
        return math.prod(axis or 0 for axis in self.shape)

    def describe(self) -> str:
        axes = "x".join("N" if axis is None else str(axis) for axis in self.shape or ())
        return f"{axes} {self.dtype}".strip()

    def origin(self) -> "Tensor":
        """The tensor whose values this one holds, before any reshaping or change of type."""
        tensor = self
        while (node := tensor.producer) and node.kind in ("move", "quantize", "dequantize"):
            tensor = node.inputs[0]
        return tensor


@dataclass(eq=False)
class Node:
    """An operator. A conv's or dense layer's inputs are the activation, then the weights."""

    operator: str
    kind: Kind
    inputs: list[Tensor]
    outputs: list[Tensor]
    fan_in: int | None = None  # a conv's or dense layer's multiplications per output value
    quantizes_on_the_fly: bool = False
    is_fused: bool = False  # a dequantiser that the runtime folds into the layer after it
    # Reads a conv's (out, in, height, width) or dense layer's (out, in) constant weights, as
    # float32 in real units. It raises ValueError or LookupError if the file is damaged.
    weights: Callable[[], Array] | None = field(default=None, repr=False)
    options: dict[str, object] = field(default_factory=dict)  # read only where they are needed

    def __post_init__(self) -> None:
        # A damaged file must not make origin() go round in circles.
        for tensor in self.outputs:
            if self.inputs and all(source.origin() is not tensor for source in self.inputs):
                tensor.producer = tensor.producer or self


def dequantized(levels: Array, scales: Array, zero_points: Array, axis: int) -> Array:
    """One scale serves all, or each index along `axis`, or each block of indices."""

    def spread(values: Array) -> Array:
        if values.ndim == levels.ndim > 1:
            values = values.repeat(levels.shape[axis] // values.shape[axis], axis)
        elif values.size > 1:
            values = values.reshape(-1, *[1] * (levels.ndim - 1 - axis % levels.ndim))
        return values.astype(np.float32)

    real: Array = (levels.astype(np.float32) - spread(zero_points)) * spread(scales)
    return real


@dataclass
class Graph:
    runtime: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    nodes: list[Node]
    metadata: Metadata
    stateful: bool = False
    weight_files: list[str] = field(default_factory=list)  # beside the model file

    def layers(self) -> list[Node]:
        return [node for node in self.nodes if node.kind in ("conv", "dense")]

    def learnt_layers(self) -> list[Node]:
        """Without products of two activations, such as attention's."""
        return [node for node in self.layers() if node.inputs[1].origin().constant]
