"""What the workshop needs from a model file, whatever its format."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Ranges = dict[str, tuple[float, float]]
Biases = dict[int, Array]  # by the index of the node


@dataclass(frozen=True)
class Node:
    kind: str  # ONNX's name for the operator, where the search cares
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weights: int  # how many, in a convolution or a dense layer


@dataclass(frozen=True)
class Layer:
    weights: Array  # output channel × place in the kernel × input channel within its group
    bias: Array


class Graph(Protocol):
    nodes: list[Node]  # in the order in which they run
    input: str
    outputs: list[str]
    channel_axis: int

    @staticmethod
    def export(network: Any, path: Path) -> None:
        """Writes a Network as an FP32 file. Only this needs PyTorch."""

    def __init__(self, path: Path, scratch: Path): ...

    def activations(self, inputs: Iterable[Array]) -> Iterator[tuple[str, Array]]:
        """Every tensor that each input gives rise to, the input included."""

    def layers(self) -> Iterator[tuple[int, Layer]]:
        """The convolutions and dense layers that have a bias to themselves, by node."""

    def write(self, path: Path, ranges: Ranges, biases: Biases, in_float: Set[int]) -> None:
        """Quantises all nodes but those `in_float`, which also keep the bias that they had."""

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        """What the runtime's own quantiser gives when it is left to its defaults."""
