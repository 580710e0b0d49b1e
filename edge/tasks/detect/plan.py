"""What the accuracy pass will do for detectors, settled and checked before anything is measured."""

from collections.abc import Sequence

from edge.config.suite import Options
from edge.records.model import Model
from edge.tasks.task import AccuracyPlan


def plan_accuracy(models: Sequence[Model], options: Options) -> AccuracyPlan | None:
    return None
