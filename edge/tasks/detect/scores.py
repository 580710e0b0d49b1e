"""mAP from a detector's stored matches, and paired comparisons of two detectors."""

from typing import Any

from edge.records.raw import Evaluation
from edge.records.results import Int8Verdict
from edge.tasks.task import QualityChange


def figures(evaluation: Evaluation) -> dict[str, Any]:
    return {}


def map_change(before: Evaluation, after: Evaluation) -> QualityChange:
    raise NotImplementedError


def verdict(variant: Evaluation, reference: Evaluation, reference_file: str) -> Int8Verdict | None:
    return None
