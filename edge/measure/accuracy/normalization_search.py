"""Finds a model's pixel scaling by trying the usual ones on a sample of labelled images."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.frames.stream import Frame
from edge.measure.accuracy.answers import Answerer
from edge.measure.accuracy.class_match import ClassMatch
from edge.models.classifier import Classifier
from edge.models.conventions import CONVENTIONS, in_bgr
from edge.records.model import Normalization

SAMPLE_IMAGES = 64

_LEAST_PROBABILITY = 1e-4
_FALSE_FIND_RATE = 0.05
# A handful of images can never be significant, so this share of right answers is enough too.
_CONVINCING_SHARE = 2 / 3


@dataclass
class Trial:
    normalization: Normalization
    truth: list[int] = field(default_factory=list)
    predicted: list[int] = field(default_factory=list)
    true_scores: list[float] = field(default_factory=list)

    @property
    def correct(self) -> int:
        return sum(a == b for a, b in zip(self.truth, self.predicted, strict=True))

    @property
    def merit(self) -> float:
        """Confidence in the true class tells apart scalings that get the same images right."""
        return self.correct + sum(self.true_scores)


def stratified_sample(truth: Sequence[int]) -> list[int]:
    """Positions in `truth`, taken from each class in turn."""
    taken: Counter[int] = Counter()
    turns = {}
    for position in np.random.default_rng(0).permutation(len(truth)).tolist():
        turns[position] = taken[truth[position]]
        taken[truth[position]] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:SAMPLE_IMAGES])


def search(
    classifier: Classifier, match: ClassMatch, sample: Iterable[tuple[Frame, int]], only_bgr: bool
) -> tuple[Trial, bool]:
    """The best trial, and whether it is too good to be luck."""
    trials = [Trial(each) for each in _candidates(classifier.model.input.channels, only_bgr)]
    answerer = Answerer(classifier, match)
    for frame, truth in sample:
        for trial in trials:
            classifier.use_normalization(trial.normalization)
            answer = answerer.answer(frame, truth)
            trial.truth.append(truth)
            trial.predicted.append(answer.predicted)
            trial.true_scores.append(float(answer.scores[truth]))
    trials.sort(key=lambda trial: -trial.merit)
    best = trials[0]
    rgb = next((trial for trial in trials if not trial.normalization.bgr), best)
    if rgb is not best and not _clearly_better(best, rgb):
        best = rgb
    shares = [len(match.outputs[truth]) / classifier.model.class_count for truth in best.truth]
    return best, bool(shares) and _beats_guessing(best, sum(shares) / len(shares), len(trials))


def _candidates(channels: int, only_bgr: bool) -> list[Normalization]:
    rgb = [each for each in CONVENTIONS.values() if not each.bgr]
    bgr = [in_bgr(each) for each in CONVENTIONS.values()]
    if channels == 1:
        return rgb
    return bgr if only_bgr else rgb + bgr


def _clearly_better(trial: Trial, other: Trial) -> bool:
    """Most models take RGB and shrug off a swap, so a small edge for BGR is noise."""
    logs = np.log(np.maximum([trial.true_scores, other.true_scores], _LEAST_PROBABILITY))
    gains = logs[0] - logs[1]
    if trial.correct > other.correct and gains.mean() > math.log(2):
        return True
    is_steady = len(gains) >= 10 and gains.mean() > 2 * gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(trial.correct >= other.correct and is_steady)


def _beats_guessing(trial: Trial, chance: float, trial_count: int) -> bool:
    count = len(trial.truth)
    truths, answers = Counter(trial.truth), Counter(trial.predicted)
    # What these same answers would score if shuffled. A constant guess scores just this.
    shuffled = sum(truths[each] * answers[each] for each in truths) / count
    if len(truths) > 1:
        if trial.correct <= shuffled:
            return False
        chance = max(chance, shuffled / count) if count >= 10 else chance
    luck = sum(
        math.comb(count, right) * chance**right * (1 - chance) ** (count - right)
        for right in range(trial.correct, count + 1)
    )
    return trial.correct >= _CONVINCING_SHARE * count or luck * trial_count < _FALSE_FIND_RATE
