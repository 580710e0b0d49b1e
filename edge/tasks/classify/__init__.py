"""Classification: one score for each class, judged by top-1 accuracy.

Each method imports its own code, so that a process loads only the part that it uses.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from edge.tasks.task import Quality, QualityChange, Task

if TYPE_CHECKING:
    from edge.records.model import Model
    from edge.records.raw import Evaluation
    from edge.records.results import Parity, Row
    from edge.runtimes.graph import Graph
    from edge.tasks.pipeline import Pipeline
    from edge.tasks.plan import AccuracyPlan


class Classify(Task):
    name = "classify"
    kind = "a classifier"

    def with_outputs(self, model: Model, graph: Graph) -> Model:
        from edge.tasks.classify.outputs import with_outputs

        return with_outputs(model, graph)

    def pipeline(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> Pipeline:
        from edge.tasks.classify.classifier import Classifier

        return Classifier(model, threads, spinning, is_guest)

    def plan_type(self) -> type[AccuracyPlan[Any, Any]]:
        from edge.tasks.classify.plan import ClassifyPlan

        return ClassifyPlan

    def why_withheld(self, model: Model) -> str | None:
        if model.normalization:
            return None
        return (
            f"{model.file} does not say how its pixels are scaled, and a wrong guess gives wrong "
            "labels. Give --normalize raw, unit, signed or imagenet, or --mean and --std, "
            "and --bgr if it wants blue first. "
            "If you do not know, `edge run MODEL --data FOLDER` finds out from labelled photos, "
            "and prints the flags to give."
        )

    def figures(self, evaluation: Evaluation) -> dict[str, Any]:
        from edge.tasks.classify.accuracy import is_at_chance, score

        at_chance = evaluation.at_chance or is_at_chance(evaluation)
        return {"accuracy": score(evaluation), "at_chance": at_chance}

    def quality(self, row: Row) -> Quality | None:
        if not (scores := row.accuracy):
            return None
        return Quality("top-1", scores.top1, scores.top1_low, scores.top1_high, scores.total)

    def quality_change(self, before: Evaluation, after: Evaluation) -> QualityChange:
        from edge.tasks.classify.accuracy import top1_change

        return top1_change(before, after)

    def verdict(
        self, variant: Evaluation, reference: Evaluation, reference_file: str
    ) -> Parity | None:
        from edge.tasks.classify.accuracy import parity_of

        return parity_of(variant, reference, reference_file)
