"""What the rest of edge knows of a task. The daemon imports this, so it loads nothing heavy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from edge.config.suite import Options
    from edge.records.model import Model
    from edge.records.raw import Evaluation
    from edge.records.results import Parity, Row
    from edge.runtimes.graph import Graph
    from edge.tasks.pipeline import Pipeline

PARITY_BAR = 0.99  # the share of its FP32 reference's quality that a variant must keep
BROKEN_AGREEMENT = 0.5  # a variant that surely agrees less often fails
AGREEMENT_IMAGES = 300  # of unlabelled photos

Progress = Callable[[int], None]  # takes the number of images done


class Quality(NamedTuple):
    """The figure that a task's models are judged by, from 0 to 1, with its 95% interval."""

    name: str
    value: float
    low: float
    high: float
    images: int

    def under(self, least: float) -> str:
        return f"{self.name} {self.value:.1%} is under {100 * least:g}%"


class QualityChange(NamedTuple):
    change: float  # after minus before
    standard_error: float


class AccuracyPlan(Protocol):
    """The images to score the models on, checked before anything is measured."""

    @property
    def matches(self) -> dict[int, Any]:
        """By model: which of its outputs stand for the data's classes."""

    @property
    def image_count(self) -> int: ...

    @property
    def notes(self) -> list[str]: ...

    @property
    def paths(self) -> list[Path]:
        """The images, absolute."""

    def without(self, paths: Collection[Path]) -> AccuracyPlan:
        """The same plan on the other images."""

    def wanted(self, index: int) -> bool: ...

    def evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool = True
    ) -> tuple[Model, Evaluation]:
        """Also returns the model, with what the images showed of it. May update `matches`."""


class Task(ABC):
    name: str
    quality_noun = "accuracy"  # as in "keeps 99% of its accuracy"
    compared = "{images} images"  # what two variants agree on

    @abstractmethod
    def with_outputs(self, model: Model, graph: Graph) -> Model:
        """Records where in the graph the answers are, or raises OutOfScopeError."""

    @abstractmethod
    def pipeline(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> Pipeline:
        """Loads the model."""

    @abstractmethod
    def plan_accuracy(self, models: Sequence[Model], options: Options) -> AccuracyPlan | None:
        """None if the options give no images to score."""

    @abstractmethod
    def figures(self, evaluation: Evaluation) -> dict[str, Any]:
        """The fields of a Row that come from a model's answers."""

    @abstractmethod
    def quality(self, row: Row) -> Quality | None:
        """None if the row lacks this task's figures."""

    @abstractmethod
    def quality_change(self, before: Evaluation, after: Evaluation) -> QualityChange:
        """Paired, image by image, if both were scored on the same ones."""

    @abstractmethod
    def verdict(
        self, variant: Evaluation, reference: Evaluation, reference_file: str
    ) -> Parity | None:
        """Whether a variant keeps its reference's quality. None unless they saw the same images."""
