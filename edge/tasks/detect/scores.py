"""mAP from a detector's stored matches, and paired comparisons of two detectors."""

import math
from functools import lru_cache
from typing import Any

from edge.errors import InputError
from edge.frames.listing import MAX_IMAGES
from edge.records.detection import BoxAnswers, ClassDetection, Detection
from edge.records.raw import Evaluation
from edge.records.results import Parity
from edge.tasks.detect.agreement import Agreement, agreement
from edge.tasks.detect.precision import Ranking, paired_error, widened
from edge.tasks.detect.tables import BOX, DAMAGED, MATCH, OBJECT, unpack
from edge.tasks.statistics import FEWEST_TO_TELL, Z_ONE_SIDED, Verdict, wilson_interval
from edge.tasks.task import BROKEN_AGREEMENT, PARITY_BAR, QualityChange

_NEARLY_ALL = 0.95  # of the boxes: suppression picks another of two close rivals now and then


def figures(evaluation: Evaluation) -> dict[str, Any]:
    answers = evaluation.boxes
    if not (answers and answers.classes):
        return {"at_chance": evaluation.at_chance}
    ranking = ranking_of(answers)
    low, high = ranking.interval()
    by_class = zip(ranking.classes, ranking.object_counts, ranking.precisions, strict=True)
    detection = Detection(
        map=ranking.map,
        map50=ranking.map50,
        map_low=low,
        map_high=high,
        images=answers.images,
        unreadable=evaluation.unreadable,
        per_class=[
            ClassDetection(
                label=answers.classes[of_class],
                objects=int(objects),
                map=float(precisions.mean()),
                map50=float(precisions[0]),
            )
            for of_class, objects, precisions in by_class
        ],
    )
    return {"detection": detection, "at_chance": evaluation.at_chance}


def map_change(before: Evaluation, after: Evaluation) -> QualityChange:
    if not (before.boxes and after.boxes):
        raise InputError("a detector's mAP cannot be compared with a classifier's accuracy.")
    old, new = ranking_of(before.boxes), ranking_of(after.boxes)
    if _are_paired(before.boxes, after.boxes):
        error = paired_error(old, new)
    else:
        error = math.hypot(widened(old.draws, old.images), widened(new.draws, new.images))
    return QualityChange(new.map - old.map, error)


def verdict(variant: Evaluation, reference: Evaluation, reference_file: str) -> Parity | None:
    """None unless both answered on the same images, and there is something to judge by."""
    own, other = variant.boxes, reference.boxes
    if not (own and other and _are_paired(own, other)):
        return None
    shared = agreement(*(unpack(it.likely_boxes, BOX, {}) for it in (own, other)))
    outcome: Verdict = "undecided"
    kept = None
    if own.classes and other.classes and not reference.at_chance and ranking_of(other).map:
        kept = ranking_of(own).map / ranking_of(other).map
        outcome = keeps_map(ranking_of(own), ranking_of(other), PARITY_BAR)
    elif not shared.boxes:
        return None
    if outcome == "undecided" and shared.boxes:
        outcome = _by_agreement(shared)
    return Parity(
        verdict=outcome,
        reference=reference_file,
        images=own.images,
        agreement=shared.agreed / shared.boxes if shared.boxes else 0.0,
        kept=kept,
    )


def keeps_map(variant: Ranking, reference: Ranking, share: float) -> Verdict:
    """Whether a variant keeps this share of its reference's mAP, by one-sided 95% bounds."""
    spare = variant.map - share * reference.map
    margin = Z_ONE_SIDED * paired_error(reference, variant, share)
    if variant.images < FEWEST_TO_TELL:
        return "undecided"
    if spare - margin >= 0:
        return "pass"
    return "fail" if spare + margin < 0 else "undecided"


def _by_agreement(shared: Agreement) -> Verdict:
    """On a small set, one swap of two close scores moves the mAP by more than the bar allows."""
    if shared.images >= FEWEST_TO_TELL and shared.identical >= _NEARLY_ALL * shared.boxes:
        return "pass"
    # An image's boxes go wrong together, so the evidence is counted in images.
    agreed = math.ceil(shared.images * shared.agreed / shared.boxes)
    _, high = wilson_interval(agreed, shared.images, Z_ONE_SIDED)
    return "fail" if high < BROKEN_AGREEMENT else "undecided"


def _are_paired(one: BoxAnswers, other: BoxAnswers) -> bool:
    return (one.images, one.digest) == (other.images, other.digest)


def ranking_of(answers: BoxAnswers) -> Ranking:
    return _ranking(answers.images, len(answers.classes), answers.objects, answers.matches)


@lru_cache(maxsize=32)
def _ranking(images: int, classes: int, objects: bytes, matches: bytes) -> Ranking:
    """Kept, so that a model is resampled once however often it is compared."""
    limits = {"image": images, "class": classes}
    ranking = Ranking(images, unpack(objects, OBJECT, limits), unpack(matches, MATCH, limits))
    if images > MAX_IMAGES or not len(ranking.objects):
        raise InputError(DAMAGED)
    return ranking
