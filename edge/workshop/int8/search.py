"""Looks for the most fully INT8 file that still answers like the FP32 one."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.workshop.int8.graph import Graph, Ranges
from edge.workshop.int8.scoring import Exam, Score
from edge.workshop.progress import counted, hushed

BLOCKS = 16
DRIFT_PER_LOSS = 2.5  # probability moves both ways, so most of it cancels
MOST_IN_FLOAT = 0.5  # of the weights; from there on the file is INT8 in name only


@dataclass(frozen=True)
class Choice:
    method: str
    in_float: frozenset[int]
    score: Score


class Search:
    def __init__(self, graph: Graph, methods: dict[str, Ranges], trial: Path, keep: float):
        self._graph, self._methods, self._trial, self._keep = graph, methods, trial, keep
        self._weights = np.array([node.weights for node in graph.nodes])

    def run(self, exam: Exam, short_exam: Exam) -> Choice:
        """The best calibration; then the most sensitive blocks go to float, one by one."""
        tried = [self._try(method, (), exam) for method in counted(self._methods, "Calibrations")]
        best = min(tried, key=lambda choice: choice.score.drift)
        if self._is_enough(best.score):
            return best
        blocks = self._by_sensitivity(best.method, short_exam)
        in_float: list[int] = []
        for block in counted(blocks, "Layers in float"):
            if self._weights[[*in_float, *block]].sum() >= MOST_IN_FLOAT * self._weights.sum():
                continue
            choice = self._try(best.method, [*in_float, *block], exam)
            if not choice.score.is_int8:
                continue
            in_float += block
            if self._is_enough(choice.score):
                return choice
            best = min(best, choice, key=lambda choice: choice.score.drift)
        return best

    def _is_enough(self, score: Score) -> bool:
        """A few hundred labels can be met by luck, so the probabilities must stay close too."""
        allowed = 1 - self._keep
        is_close = score.regret <= allowed and score.drift <= DRIFT_PER_LOSS * allowed
        return score.kept >= self._keep and is_close

    def _by_sensitivity(self, method: str, exam: Exam) -> list[range]:
        """Worst first, by the harm that each does when it alone is quantised, for its size."""
        everything = set(range(len(self._graph.nodes)))
        harm = {
            block: self._try(method, everything - set(block), exam).score.drift
            for block in counted(_blocks(self._graph), "Sensitivity")
        }
        cost = {block: self._weights[block].sum() + self._weights.sum() / BLOCKS for block in harm}
        return sorted(harm, key=lambda block: -harm[block] / cost[block])

    def _try(self, method: str, in_float: Iterable[int], exam: Exam) -> Choice:
        nodes = frozenset(in_float)
        with hushed():
            self._graph.write(self._trial, self._methods[method], nodes)
        return Choice(method, nodes, exam.score(self._trial))


def _blocks(graph: Graph) -> list[range]:
    """Runs of nodes, shorter near the input, where layers are both touchy and costly."""
    layers = [index for index, node in enumerate(graph.nodes) if node.weights]
    firsts = np.unique((np.linspace(0, 1, BLOCKS, endpoint=False) ** 1.5 * len(layers)).astype(int))
    starts = [0, *(layers[first] for first in firsts[1:])]
    return list(map(range, starts, [*starts[1:], len(graph.nodes)]))
