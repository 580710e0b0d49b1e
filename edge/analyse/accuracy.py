"""Accuracy figures from a model's answers, and the verdict on an INT8 file."""

import math
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edge.records.raw import Evaluation
from edge.records.results import Accuracy, ClassScores, Int8Verdict

INT8_BAR = 0.99  # of the FP32 file's accuracy
MAX_CONFUSION_CLASSES = 1000

_BROKEN_AGREEMENT = 0.5
_FEWEST_TO_TELL = 8  # images
_Z_TWO_SIDED = NormalDist().inv_cdf(0.975)
_Z_ONE_SIDED = NormalDist().inv_cdf(0.95)
_Z_BEYOND_LUCK = NormalDist().inv_cdf(0.99)

Integers = NDArray[np.int64]


def score(evaluation: Evaluation) -> Accuracy | None:
    """None without labels. Means over classes leave out any whose images were all unreadable."""
    if evaluation.problem or not evaluation.truth:
        return None
    truth, predicted = np.array(evaluation.truth), np.array(evaluation.predicted)
    correct, total = int((truth == predicted).sum()), len(truth)
    per_class = _per_class(evaluation, truth, predicted)
    present = [scores for scores in per_class if scores.support]
    low, high = wilson_interval(correct, total, _Z_TWO_SIDED)
    return Accuracy(
        top1=correct / total,
        top1_low=low,
        top1_high=high,
        top5=sum(rank < 5 for rank in evaluation.truth_rank) / total,
        correct=correct,
        total=total,
        macro_f1=sum(scores.f1 for scores in present) / len(present),
        map=sum(scores.average_precision for scores in present) / len(present),
        per_class=per_class,
        confusion=_confusion(truth, predicted, len(per_class)),
        unreadable=evaluation.unreadable,
    )


def is_at_chance(evaluation: Evaluation) -> bool:
    """Whether it does no better than always naming the commonest class, which is at least chance.

    False for a set of one class, or one too small to tell guessing from a working model.
    """
    truth, predicted = np.array(evaluation.truth), np.array(evaluation.predicted)
    if evaluation.problem or not can_show_guessing(evaluation.truth):
        return False
    is_right = truth == predicted
    # A model of 1,000 classes can lose to a constant guess between two, yet never confuse them.
    answered = predicted >= 0
    if answered.any():
        low, _ = wilson_interval(int(is_right.sum()), int(answered.sum()), _Z_BEYOND_LUCK)
        if low > _commonest_share(truth[answered]):
            return False
    # So can one that finds a rare class at the price of some false alarms.
    recalls = [is_right[truth == each].mean() for each in np.unique(truth)]
    if np.mean(recalls) >= _halfway_to_perfect(1 / len(recalls)):
        return False
    guess = _commonest_share(truth)
    low, _ = wilson_interval(int(is_right.sum()), len(truth), _Z_BEYOND_LUCK)
    _, high = wilson_interval(int(is_right.sum()), len(truth), _Z_ONE_SIDED)
    return low <= guess and high < _halfway_to_perfect(guess)


def can_show_guessing(truth: list[int]) -> bool:
    return len(truth) >= _FEWEST_TO_TELL and len(set(truth)) > 1


def _commonest_share(truth: Integers) -> float:
    return float(np.bincount(truth).max() / len(truth))


def _halfway_to_perfect(accuracy: float) -> float:
    return (1 + accuracy) / 2


def int8_verdict(
    quantised: Evaluation, reference: Evaluation, reference_file: str
) -> Int8Verdict | None:
    """None unless both files answered on the same images."""
    images = len(reference.predicted)
    same_images = (quantised.truth, quantised.unreadable) == (reference.truth, reference.unreadable)
    if not images or len(quantised.predicted) != images or not same_images:
        return None
    agreed = int((_answers(quantised) == _answers(reference)).sum())
    verdict: Literal["pass", "fail", "undecided"] = "undecided"
    kept = None
    right = [
        np.array(each.predicted) == each.truth for each in (quantised, reference) if each.truth
    ]
    if right and right[1].any():
        kept = float(right[0].sum() / right[1].sum())
        low, high = difference_bounds(right[0], right[1])
        allowed = (INT8_BAR - 1) * right[1].mean()
        verdict = "pass" if low >= allowed else "fail" if high < allowed else "undecided"
    # With labels too: beside a reference that is itself at chance, any accuracy looks kept.
    if wilson_interval(agreed, images, _Z_ONE_SIDED)[1] < _BROKEN_AGREEMENT:
        verdict = "fail"
    return Int8Verdict(
        verdict=verdict,
        reference=reference_file,
        images=images,
        agreement=agreed / images,
        kept=kept,
    )


def wilson_interval(successes: int, total: int, z: float = _Z_TWO_SIDED) -> tuple[float, float]:
    centre = (successes + z * z / 2) / (total + z * z)
    half = z * math.sqrt(successes * (total - successes) / total + z * z / 4) / (total + z * z)
    return (centre - half if successes else 0.0), (centre + half if successes < total else 1.0)


def difference_bounds(right: NDArray[np.bool_], other: NDArray[np.bool_]) -> tuple[float, float]:
    """One-sided 95% bounds on a difference of paired proportions (Bonett and Price, 2012)."""
    count = len(right) + 2
    gained, lost = ((right & ~other).sum() + 1) / count, ((other & ~right).sum() + 1) / count
    difference = gained - lost
    half = _Z_ONE_SIDED * math.sqrt((gained + lost - difference**2) / count)
    return difference - half, difference + half


def _answers(evaluation: Evaluation) -> Integers:
    """Two answers outside the data's classes agree only if they are the same output."""
    predicted = np.array(evaluation.predicted)
    return np.where(predicted < 0, -2 - np.array(evaluation.outputs or predicted), predicted)


def _per_class(evaluation: Evaluation, truth: Integers, predicted: Integers) -> list[ClassScores]:
    count = len(evaluation.classes)
    is_right = truth == predicted
    support = np.bincount(truth, minlength=count)
    answered = np.bincount(predicted[predicted >= 0], minlength=count)
    hits = np.bincount(truth[is_right], minlength=count)
    confidence = np.bincount(truth, np.array(evaluation.confidence) * is_right, count)
    precisions = np.bincount(truth, _precisions(truth, np.array(evaluation.class_rank)), count)
    return [
        ClassScores(
            label=label,
            support=int(support[index]),
            precision=_share(hits[index], answered[index]),
            recall=_share(hits[index], support[index]),
            f1=_share(2 * hits[index], support[index] + answered[index]),
            average_precision=_share(precisions[index], support[index]),
            mean_confidence=_share(confidence[index], support[index]),
        )
        for index, label in enumerate(evaluation.classes)
    ]


def _precisions(truth: Integers, ranks: Integers) -> NDArray[np.float64]:
    """For each image, its class's precision with the threshold at that image's score."""
    class_starts = truth * (int(ranks.max()) + 1)
    ordered = np.sort(class_starts + ranks)
    hits = ordered.searchsorted(class_starts + ranks, "right") - ordered.searchsorted(class_starts)
    return hits / ranks


def _confusion(truth: Integers, predicted: Integers, count: int) -> list[list[int]] | None:
    if count > MAX_CONFUSION_CLASSES:
        return None
    matrix = np.zeros((count, count + int((predicted < 0).any())), np.int64)
    np.add.at(matrix, (truth, predicted), 1)  # -1 lands in the extra, last column
    return list(matrix.tolist())


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
