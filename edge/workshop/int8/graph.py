"""What the search needs from a model file, whatever its format."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Node:
    kind: str  # ONNX's name for the operator, where the search cares
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weights: int  # how many, in a convolution or a dense layer


class Graph(Protocol):
    nodes: list[Node]  # in the order in which they run
    input: str
    outputs: list[str]

    def __init__(self, path: Path, scratch: Path): ...

    def activations(self, inputs: Iterable[Array]) -> Iterator[dict[str, Array]]:
        """Every float tensor that each input gives rise to, the input included."""

    def write(self, path: Path, ranges: Ranges, in_float: Set[int]) -> None:
        """Quantises all nodes but those with these indices."""

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        """What the runtime's own quantiser gives when it is left to its defaults."""
