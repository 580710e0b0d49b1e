"""Looks for the most fully INT8 file that still answers like the FP32 one."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import numpy as np

from edge.int8.calibration import Calibration
from edge.int8.drift import DriftMeter
from edge.int8.graph import Graph
from edge.int8.observed import METHODS

BLOCKS = 16
SENSITIVITY_PHOTOS = 24
BY_BLOCK = "a method for each block"
MOST_IN_FLOAT = 0.5  # of the multiply-adds; from there on the file is INT8 in name only

_drift = attrgetter("drift")


@dataclass(frozen=True)
class Choice:
    methods: list[str]  # for each node, of the ranges of its outputs
    in_float: Set[int]
    drift: float

    @property
    def method(self) -> str:
        used = {each for index, each in enumerate(self.methods) if index not in self.in_float}
        return used.pop() if len(used) == 1 else BY_BLOCK


class Search:
    def __init__(
        self,
        graph: Graph,
        calibration: Calibration,
        trial: Path,
        meter: DriftMeter,
        keep: float,
        on_progress: Callable[[str], None],
    ):
        self._graph, self._calibration, self._trial = graph, calibration, trial
        self._meter, self._on_progress = meter, on_progress
        self._allowed_drift = meter.measure.drift_per_loss * (1 - keep)
        macs = calibration.macs()
        self._shares = macs / macs.sum()

    def run(self) -> Choice:
        """Stops at the first trial that is good enough, and leaves its choice at `trial`."""
        tried = []
        for method in METHODS:
            self._on_progress(f"Trying {method} ranges")
            tried.append(self._try([method] * len(self._graph.nodes), set(), self._meter))
            if self.is_enough(tried[-1]):
                return tried[-1]
        best = min(tried, key=_drift)
        methods, blocks = self._block_by_block(dict.fromkeys([tried[0].method, best.method]))
        in_float: set[int] = set()
        for block in (range(0), *blocks):
            if self._share([*in_float, *block]) >= MOST_IN_FLOAT:
                continue
            in_float = in_float.union(block)
            self._on_progress(f"Trying {self._share(in_float):.0%} of the arithmetic in float")
            tried.append(self._try(methods, in_float, self._meter))
            if self.is_enough(tried[-1]):
                return tried[-1]
        best = min(tried, key=self._drift_for_its_cost)
        self._write(best.methods, best.in_float)
        return best

    def is_enough(self, choice: Choice) -> bool:
        return choice.drift <= self._allowed_drift

    def _drift_for_its_cost(self, choice: Choice) -> float:
        """Short of the goal, layers in float must cut the drift by more than their share."""
        return choice.drift * (1 + self._share(choice.in_float))

    def _block_by_block(self, rivals: Iterable[str]) -> tuple[list[str], list[range]]:
        """Quantises each block alone, by each of these methods.

        Gives each node's best, and the blocks by the harm that they do for the time that they save.
        """
        meter, blocks = self._meter.closest_calls(SENSITIVITY_PHOTOS), _blocks(self._graph)
        count, methods, harm = len(self._graph.nodes), [], {}
        for number, block in enumerate(blocks, 1):
            tried = []
            for method in rivals:
                self._on_progress(f"Trying block {number} of {len(blocks)} alone")
                tried.append(self._try([method] * count, set(range(count)) - set(block), meter))
            best = min(tried, key=_drift)
            methods += [best.method] * len(block)
            harm[block] = best.drift**2 / (self._share(block) + 1 / BLOCKS)  # errors add in squares
        return methods, sorted(harm, key=harm.__getitem__, reverse=True)

    def _share(self, nodes: Iterable[int]) -> float:
        return float(self._shares[list(nodes)].sum())

    def _try(self, methods: list[str], in_float: Set[int], meter: DriftMeter) -> Choice:
        self._write(methods, in_float)
        return Choice(methods, in_float, meter.drift(self._trial))

    def _write(self, methods: list[str], in_float: Set[int]) -> None:
        self._graph.write(self._trial, self._calibration.plan(methods, in_float))


def _blocks(graph: Graph) -> list[range]:
    """Runs of nodes, shorter near the input, where layers are both touchy and costly."""
    layers = [index for index, node in enumerate(graph.nodes) if node.weights]
    firsts = np.unique((np.linspace(0, 1, BLOCKS, endpoint=False) ** 1.5 * len(layers)).astype(int))
    starts = [0, *(layers[first] for first in firsts[1:])]
    return list(map(range, starts, [*starts[1:], len(graph.nodes)]))
