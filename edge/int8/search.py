"""Looks for the most fully INT8 file that still answers like the FP32 one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.int8.calibration import Calibration
from edge.int8.drift import DriftMeter
from edge.int8.graph import Graph
from edge.int8.observed import METHODS

BLOCKS = 16
SENSITIVITY_PHOTOS = 24
MOST_IN_FLOAT = 0.5  # of the multiply-adds; from there on the file is INT8 in name only
_WORTHWHILE = 0.85  # a block goes to float only if that cuts the drift to this share


@dataclass(frozen=True)
class Choice:
    method: str
    in_float: frozenset[int]
    drift: float


@dataclass
class Search:
    graph: Graph
    calibration: Calibration
    trial: Path  # each trial is written here
    meter: DriftMeter
    keep: float
    on_progress: Callable[[str], None]

    def run(self) -> Choice:
        """Stops at the first trial that is good enough."""
        tried = []
        for method in METHODS:
            self.on_progress(f"Trying {method} ranges")
            tried.append(self._try(method, (), self.meter))
            if self.is_enough(tried[-1]):
                return tried[-1]
        return self._with_blocks_in_float(min(tried, key=lambda choice: choice.drift))

    def is_enough(self, choice: Choice) -> bool:
        return choice.drift <= self.meter.measure.drift_per_loss * (1 - self.keep)

    def _with_blocks_in_float(self, best: Choice) -> Choice:
        macs = self.calibration.macs()
        in_float: list[int] = []
        for block in self._by_harm(best, macs / macs.sum()):
            if macs[[*in_float, *block]].sum() >= MOST_IN_FLOAT * macs.sum():
                continue
            in_float += block
            layers = np.count_nonzero(macs[in_float])
            self.on_progress(f"Trying {layers} of {np.count_nonzero(macs)} layers in float")
            choice = self._try(best.method, in_float, self.meter)
            if self.is_enough(choice):
                return choice
            if choice.drift < _WORTHWHILE * best.drift:
                best = choice
        return best

    def _by_harm(self, start: Choice, costs: np.ndarray) -> list[range]:
        """Quantises each block alone. First come those that do most harm for the time they save."""
        meter, blocks, harm = self.meter.closest_calls(SENSITIVITY_PHOTOS), _blocks(self.graph), {}
        for number, block in enumerate(blocks, 1):
            self.on_progress(f"Measuring the harm of block {number} of {len(blocks)}")
            others = set(range(len(costs))) - set(block)
            drift = self._try(start.method, others, meter).drift
            harm[block] = drift**2 / (costs[block].sum() + 1 / BLOCKS)  # errors add in squares
        return sorted(harm, key=harm.__getitem__, reverse=True)

    def _try(self, method: str, in_float: Iterable[int], meter: DriftMeter) -> Choice:
        nodes = frozenset(in_float)
        self.graph.write(self.trial, self.calibration.plan(method, nodes))
        return Choice(method, nodes, meter.drift(self.trial))


def _blocks(graph: Graph) -> list[range]:
    """Runs of nodes, shorter near the input, where layers are both touchy and costly."""
    layers = [index for index, node in enumerate(graph.nodes) if node.weights]
    firsts = np.unique((np.linspace(0, 1, BLOCKS, endpoint=False) ** 1.5 * len(layers)).astype(int))
    starts = [0, *(layers[first] for first in firsts[1:])]
    return list(map(range, starts, [*starts[1:], len(graph.nodes)]))
