"""Detection: a box, a class and a score for each object, judged by COCO's mAP.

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

DEFAULT_THRESHOLD = 0.25


class Detect(Task):
    name = "detect"
    kind = "an object detector"
    quality_noun = "mAP"
    compared = "the boxes in {images} images"

    def with_outputs(self, model: Model, graph: Graph) -> Model:
        from edge.tasks.detect.outputs import with_outputs

        return with_outputs(model, graph)

    def pipeline(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> Pipeline:
        from edge.tasks.detect.detector import Detector

        return Detector(model, threads, spinning, is_guest)

    def plan_type(self) -> type[AccuracyPlan[Any, Any]]:
        from edge.tasks.detect.plan import DetectPlan

        return DetectPlan

    def why_withheld(self, model: Model) -> str | None:
        from edge.tasks.detect.readings import is_settled, why_withheld

        if is_settled(model):
            return None
        return f"the boxes of {model.file} are withheld: {why_withheld(model)}"

    def read_like(self, model: Model, reference: Model) -> Model:
        from edge.tasks.detect.readings import read_like

        return read_like(model, reference)

    def figures(self, evaluation: Evaluation) -> dict[str, Any]:
        from edge.tasks.detect.scores import figures

        return figures(evaluation)

    def quality(self, row: Row) -> Quality | None:
        if not (scores := row.detection):
            return None
        return Quality("mAP", scores.map, scores.map_low, scores.map_high, scores.images)

    def quality_change(self, before: Evaluation, after: Evaluation) -> QualityChange:
        from edge.tasks.detect.scores import map_change

        return map_change(before, after)

    def verdict(
        self, variant: Evaluation, reference: Evaluation, reference_file: str
    ) -> Parity | None:
        from edge.tasks.detect.scores import verdict

        return verdict(variant, reference, reference_file)
