"""Any other model that takes one image. It is timed, and its outputs are not read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from edge.tasks.task import Quality, QualityChange, Task

if TYPE_CHECKING:
    from edge.records.model import Model
    from edge.records.raw import Evaluation
    from edge.records.results import Parity, Row
    from edge.runtimes.graph import Graph
    from edge.tasks.pipeline import Pipeline

_NOT_DECODED = (
    "it is neither a classifier nor a detector of a known family, so it has no accuracy, "
    "and its figures leave out the decoding of its outputs."
)


def as_other(model: Model) -> Model:
    """Without all that was found of its answers."""
    return replace(
        model,
        task=Other.name,
        detector=None,
        class_count=0,
        labels=None,
        origins={fact: origin for fact, origin in model.origins.items() if fact != "labels"},
        notes=[*model.notes, _NOT_DECODED],
    )


class Other(Task):
    name = "other"
    kind = "a model that is only timed"

    def with_outputs(self, model: Model, graph: Graph) -> Model:
        return as_other(replace(model, more_outputs=list(range(1, len(graph.outputs)))))

    def pipeline(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> Pipeline:
        from edge.tasks.pipeline import Undecoded

        return Undecoded(model, threads, spinning, is_guest)

    def figures(self, evaluation: Evaluation) -> dict[str, Any]:
        return {}

    def quality(self, row: Row) -> Quality | None:
        return None

    def quality_change(self, before: Evaluation, after: Evaluation) -> QualityChange:
        return QualityChange(0.0, 0.0)

    def verdict(
        self, variant: Evaluation, reference: Evaluation, reference_file: str
    ) -> Parity | None:
        return None
