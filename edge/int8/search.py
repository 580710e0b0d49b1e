"""Looks for the most fully INT8 file that still answers like the FP32 one."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.frames.stream import Frame
from edge.int8.calibration import Calibration
from edge.int8.graph import Array, Graph, Ranges
from edge.progress import counted, hushed
from edge.records.model import Model
from edge.tasks.classify.classifier import Classifier
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import probe

BLOCKS = 16
SENSITIVITY_PHOTOS = 32
BY_BLOCK = "a method for each block"
DRIFT_PER_LOSS = 1.5  # a drift of 1.5% changes about 1% of the answers
MOST_IN_FLOAT = 0.5  # of the weights; from there on the file is INT8 in name only


@dataclass(frozen=True)
class Score:
    right: NDArray[np.bool_]  # for each photo; without labels, right is what FP32 answered
    reference_right: NDArray[np.bool_]
    agreement: float
    drift: float  # the share of probability that moved to other classes
    regret: float  # the accuracy that FP32, by its own confidence, expects the changes to lose
    is_int8: bool = True  # as `edge run` would list it

    @property
    def kept(self) -> float:
        return float(self.right.sum() / max(self.reference_right.sum(), 1))


class Scorer:
    """Photos at the input's size, with the outputs that count as right for each, if known."""

    def __init__(self, reference: Model, frames: list[Frame], answers: list[list[int]] | None):
        self._model = replace(reference, resize="stretch")
        self._frames = frames
        self._reference = _probabilities(self._model, frames)
        self._answers = answers or [[best] for best in self._reference.argmax(1)]
        self.labelled = bool(answers)

    def closest_calls(self, count: int) -> "Scorer":
        """The photos that FP32 is least sure of, where a small error shows most."""
        chosen = self._reference.max(1).argsort()[:count]
        return Scorer(self._model, [self._frames[index] for index in chosen], None)

    def score(self, path: Path) -> Score:
        size = (self._model.input.width, self._model.input.height)
        model = inspect_model(ModelFile(path, "", ""), Options(size=size))
        model = replace(probe(model), normalization=self._model.normalization, resize="stretch")
        got = _probabilities(replace(model, output_kind=self._model.output_kind), self._frames)
        best, reference_best = got.argmax(1), self._reference.argmax(1)
        rows = np.arange(len(got))
        return Score(
            right=self._right(best),
            reference_right=self._right(reference_best),
            agreement=float((best == reference_best).mean()),
            drift=float(np.abs(got - self._reference).sum(1).mean() / 2),
            regret=float((self._reference.max(1) - self._reference[rows, best]).mean()),
            is_int8=model.precision == "int8",
        )

    def _right(self, best: NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.array([one in allowed for one, allowed in zip(best, self._answers, strict=True)])


def _probabilities(model: Model, frames: list[Frame]) -> Array:
    classifier = Classifier(model, threads=1)
    return np.array([classifier.probabilities_of(frame) for frame in frames])


@dataclass(frozen=True)
class Choice:
    method: str
    ranges: Ranges
    in_float: frozenset[int]
    score: Score


class Search:
    def __init__(self, graph: Graph, calibration: Calibration, trial: Path, keep: float):
        self._graph, self._trial, self._keep = graph, trial, keep
        self._methods, self._biases = calibration.methods, calibration.biases
        self._weights = np.array([node.weights for node in graph.nodes])

    def run(self, scorer: Scorer) -> Choice:
        """The best calibration, then the best for each block; then the worst blocks go to float."""
        methods = counted(self._methods.items(), "Calibrations")
        best = min((self._try(name, ranges, (), scorer) for name, ranges in methods), key=_drift)
        if self._is_enough(best.score):
            return best
        ranges, blocks = self._block_by_block(best.ranges, scorer.closest_calls(SENSITIVITY_PHOTOS))
        best = start = min(best, self._try(BY_BLOCK, ranges, (), scorer), key=_drift)
        if self._is_enough(best.score):
            return best
        in_float: list[int] = []
        for block in counted(blocks, "Layers in float"):
            if self._weights[[*in_float, *block]].sum() >= MOST_IN_FLOAT * self._weights.sum():
                continue
            choice = self._try(start.method, start.ranges, [*in_float, *block], scorer)
            if not choice.score.is_int8:
                continue
            in_float += block
            if self._is_enough(choice.score):
                return choice
            best = min(best, choice, key=_drift)
        return best

    def _is_enough(self, score: Score) -> bool:
        """A few hundred labels can be met by luck, so the probabilities must stay close too."""
        allowed = 1 - self._keep
        is_close = score.regret <= allowed and score.drift <= DRIFT_PER_LOSS * allowed
        return score.kept >= self._keep and is_close

    def _block_by_block(self, start: Ranges, scorer: Scorer) -> tuple[Ranges, list[range]]:
        """Quantises each block alone, by each method.

        Gives the least harmful ranges, and the blocks by the harm that is left, for their size.
        """
        nodes, ranges, harm = self._graph.nodes, start, {}
        for block in counted(_blocks(self._graph), "Sensitivity"):
            made = {name for index in block for name in nodes[index].outputs} & ranges.keys()
            others = set(range(len(nodes))) - set(block)
            options = (ranges | {n: each[n] for n in made} for each in self._methods.values())
            best = min((self._try(BY_BLOCK, each, others, scorer) for each in options), key=_drift)
            size = self._weights[block].sum() + self._weights.sum() / BLOCKS
            ranges, harm[block] = best.ranges, best.score.drift / size
        return ranges, sorted(harm, key=harm.__getitem__, reverse=True)

    def _try(self, method: str, ranges: Ranges, in_float: Iterable[int], scorer: Scorer) -> Choice:
        nodes = frozenset(in_float)
        with hushed():
            self._graph.write(self._trial, ranges, self._biases, nodes)
        return Choice(method, ranges, nodes, scorer.score(self._trial))


def _drift(choice: Choice) -> float:
    return choice.score.drift


def _blocks(graph: Graph) -> list[range]:
    """Runs of nodes, shorter near the input, where layers are both touchy and costly."""
    layers = [index for index, node in enumerate(graph.nodes) if node.weights]
    firsts = np.unique((np.linspace(0, 1, BLOCKS, endpoint=False) ** 1.5 * len(layers)).astype(int))
    starts = [0, *(layers[first] for first in firsts[1:])]
    return list(map(range, starts, [*starts[1:], len(graph.nodes)]))
