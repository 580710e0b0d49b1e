"""Accuracy figures from a classifier's answers, and paired comparisons of two classifiers."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from edge.records.raw import Evaluation
from edge.records.results import (
    MAX_MISTAKES,
    Accuracy,
    ClassScores,
    Mistake,
    Parity,
    Threshold,
)
from edge.tasks.statistics import FEWEST_TO_TELL, Z_ONE_SIDED, Verdict, wilson_interval
from edge.tasks.task import BROKEN_AGREEMENT, PARITY_BAR, QualityChange

MAX_CONFUSION_CLASSES = 1000
THRESHOLDS = (0.3, 0.5, 0.7, 0.9)  # the first is `edge classify`'s own

_Z_BEYOND_LUCK = NormalDist().inv_cdf(0.99)

Integers = NDArray[np.int64]
Hits = NDArray[np.bool_]  # for each image, whether the answer was right


def score(evaluation: Evaluation) -> Accuracy | None:
    """None without labels. Means over classes leave out any whose images were all unreadable."""
    if evaluation.problem or not evaluation.truth:
        return None
    truth, predicted = np.array(evaluation.truth), np.array(evaluation.predicted)
    correct, total = int((truth == predicted).sum()), len(truth)
    per_class = _per_class(evaluation, truth, predicted)
    present = [scores for scores in per_class if scores.support]
    low, high = wilson_interval(correct, total)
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
        thresholds=_thresholds(np.array(evaluation.confidence), truth == predicted),
        mistakes=_mistakes(evaluation, np.flatnonzero(truth != predicted).tolist()),
    )


def is_at_chance(evaluation: Evaluation) -> bool:
    """Whether it does no better than always naming the commonest class, which is at least chance.

    False for a set of one class, or one too small to tell guessing from a working model.
    """
    truth, predicted = np.array(evaluation.truth), np.array(evaluation.predicted)
    if evaluation.problem or not can_show_guessing(evaluation.truth):
        return False
    is_right = hits(evaluation)
    # A model with more classes than the data often answers outside them. It is not guessing if
    # its answers within them are right.
    answered = predicted >= 0
    if answered.any():
        low, _ = wilson_interval(int(is_right.sum()), int(answered.sum()), _Z_BEYOND_LUCK)
        if low > _commonest_share(truth[answered]):
            return False
    # Nor is a model that finds a rare class at the price of some false alarms.
    recalls = [is_right[truth == each].mean() for each in np.unique(truth)]
    if np.mean(recalls) >= _halfway_to_perfect(1 / len(recalls)):
        return False
    guess = _commonest_share(truth)
    low, _ = wilson_interval(int(is_right.sum()), len(truth), _Z_BEYOND_LUCK)
    _, high = wilson_interval(int(is_right.sum()), len(truth), Z_ONE_SIDED)
    return low <= guess and high < _halfway_to_perfect(guess)


def can_show_guessing(truth: list[int]) -> bool:
    return len(truth) >= FEWEST_TO_TELL and len(set(truth)) > 1


def _commonest_share(truth: Integers) -> float:
    return float(np.bincount(truth).max() / len(truth))


def _halfway_to_perfect(accuracy: float) -> float:
    return (1 + accuracy) / 2


def hits(evaluation: Evaluation) -> Hits:
    return np.asarray(np.equal(evaluation.predicted, evaluation.truth))


def top1_change(before: Evaluation, after: Evaluation) -> QualityChange:
    """With McNemar's standard error on the same images, else that of two proportions."""
    old, new = hits(before), hits(after)
    old_truth, new_truth = ([each.classes[true] for true in each.truth] for each in (before, after))
    if old_truth == new_truth:
        error = math.sqrt((old != new).sum()) / len(new)
    else:
        pooled = np.concatenate([old, new]).mean()
        error = math.sqrt(pooled * (1 - pooled) * (1 / len(old) + 1 / len(new)))
    return QualityChange(float(new.mean() - old.mean()), error)


def parity_of(quantised: Evaluation, reference: Evaluation, reference_file: str) -> Parity | None:
    """None unless both files answered on the same images."""
    images = len(reference.predicted)
    same_images = (quantised.truth, quantised.unreadable) == (reference.truth, reference.unreadable)
    if not images or len(quantised.predicted) != images or not same_images:
        return None
    agreed = int((_answers(quantised) == _answers(reference)).sum())
    verdict: Verdict = "undecided"
    kept = None
    if reference.truth and hits(reference).any():
        kept = float(hits(quantised).sum() / hits(reference).sum())
        verdict = keeps_accuracy(hits(quantised), hits(reference), PARITY_BAR)
    # Agreement counts even with labels, since any variant keeps the accuracy of a guessing model.
    if wilson_interval(agreed, images, Z_ONE_SIDED)[1] < BROKEN_AGREEMENT:
        verdict = "fail"
    return Parity(
        verdict=verdict,
        reference=reference_file,
        images=images,
        agreement=agreed / images,
        kept=kept,
    )


def keeps_accuracy(right: Hits, reference: Hits, share: float) -> Verdict:
    """Whether a variant keeps this share of its reference's accuracy, on the same images.

    It takes one-sided 95% bounds on the difference of paired proportions (Bonett and Price, 2012).
    """
    count = len(right) + 2
    gained = ((right & ~reference).sum() + 1) / count
    lost = ((reference & ~right).sum() + 1) / count
    difference = gained - lost
    margin = Z_ONE_SIDED * math.sqrt((gained + lost - difference**2) / count)
    allowed = (share - 1) * reference.mean()
    if difference - margin >= allowed:
        return "pass"
    return "fail" if difference + margin < allowed else "undecided"


def _answers(evaluation: Evaluation) -> Integers:
    """Two answers outside the data's classes agree only if they are the same output."""
    predicted = np.array(evaluation.predicted)
    return np.where(predicted < 0, -2 - np.array(evaluation.outputs or predicted), predicted)


def _thresholds(confidence: NDArray[np.float64], is_right: Hits) -> list[Threshold]:
    def at(least: float) -> Threshold:
        kept = is_right[confidence >= least]
        return Threshold(
            confidence=least,
            answered=len(kept),
            correct=int(kept.sum()),
            coverage=len(kept) / len(is_right),
            accuracy=float(kept.mean()) if len(kept) else None,
        )

    return [at(least) for least in THRESHOLDS]


def _mistakes(evaluation: Evaluation, wrong: list[int]) -> list[Mistake]:
    images = dict(zip(wrong, evaluation.wrong_images, strict=False))
    return [
        Mistake(
            image=images.get(at),
            label=evaluation.classes[evaluation.truth[at]],
            predicted=_answer_name(evaluation, at),
            confidence=evaluation.confidence[at],
        )
        for at in sorted(wrong, key=lambda at: -evaluation.confidence[at])[:MAX_MISTAKES]
    ]


def _answer_name(evaluation: Evaluation, at: int) -> str:
    if evaluation.predicted[at] >= 0:
        return evaluation.classes[evaluation.predicted[at]]
    if not evaluation.outputs:
        return "(another class)"
    output = evaluation.outputs[at]
    return evaluation.other_labels.get(output, f"class {output}") if output >= 0 else "(no answer)"


def _per_class(evaluation: Evaluation, truth: Integers, predicted: Integers) -> list[ClassScores]:
    count = len(evaluation.classes)
    is_right = truth == predicted
    support = np.bincount(truth, minlength=count)
    answered = np.bincount(predicted[predicted >= 0], minlength=count)
    correct = np.bincount(truth[is_right], minlength=count)
    confidence = np.bincount(truth, np.array(evaluation.confidence) * is_right, count)
    precisions = np.bincount(truth, _precisions(truth, np.array(evaluation.class_rank)), count)
    return [
        ClassScores(
            label=label,
            support=int(support[index]),
            precision=_share(correct[index], answered[index]),
            recall=_share(correct[index], support[index]),
            f1=_share(2 * correct[index], support[index] + answered[index]),
            average_precision=_share(precisions[index], support[index]),
            mean_confidence=_share(confidence[index], support[index]),
        )
        for index, label in enumerate(evaluation.classes)
    ]


def _precisions(truth: Integers, ranks: Integers) -> NDArray[np.float64]:
    """For each image, its class's precision with the threshold at that image's score."""
    class_starts = truth * (int(ranks.max()) + 1)
    ordered = np.sort(class_starts + ranks)
    found = ordered.searchsorted(class_starts + ranks, "right") - ordered.searchsorted(class_starts)
    return found / ranks


def _confusion(truth: Integers, predicted: Integers, count: int) -> list[list[int]] | None:
    if count > MAX_CONFUSION_CLASSES:
        return None
    matrix = np.zeros((count, count + int((predicted < 0).any())), np.int64)
    np.add.at(matrix, (truth, predicted), 1)  # -1 lands in the extra, last column
    return list(matrix.tolist())


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
