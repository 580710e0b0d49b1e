"""What the rest of edge knows of a task. The daemon imports this, so it loads nothing heavy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from edge.records.model import Model
    from edge.records.raw import Evaluation
    from edge.records.results import Parity, Row
    from edge.runtimes.graph import Graph
    from edge.tasks.pipeline import Pipeline
    from edge.tasks.plan import AccuracyPlan

PARITY_BAR = 0.99  # the share of its FP32 reference's quality that a variant must keep
BROKEN_AGREEMENT = 0.5  # a variant that surely agrees less often fails
AGREEMENT_IMAGES = 300  # of unlabelled photos
FEWEST_INT8_PHOTOS = 20  # to calibrate on and judge by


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


class Task(ABC):
    name: str
    kind: str  # as in "it is a classifier"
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

    def plan_type(self) -> type[AccuracyPlan[Any, Any]] | None:
        """How its models are scored. None if they are not."""
        return None

    def why_withheld(self, model: Model) -> str | None:
        """The cause and the fix, if it would take a guess to feed the model or read its outputs."""
        return None

    def read_like(self, model: Model, reference: Model) -> Model:
        """With what its reference shows of the network, besides the scaling."""
        return model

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
