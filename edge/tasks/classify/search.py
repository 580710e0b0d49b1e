"""Tries the usual scalings, channel orders and class orders on a sample of labelled images."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.frames.stream import Frame
from edge.records.conventions import CONVENTIONS, in_bgr
from edge.records.model import Model, Normalization
from edge.tasks.classify.classifier import Classifier
from edge.tasks.classify.matching import ClassMatch
from edge.tasks.statistics import chance_of_at_least

OTHER = -1
SAMPLE_IMAGES = 64

_LEAST_PROBABILITY = 1e-4
_FALSE_FIND_RATE = 0.05
# A handful of images can never be significant, so this share of right answers is enough too.
_CONVINCING_SHARE = 2 / 3
_CLEAR_FIT = 1 / 3  # of the way from guessing to no mistakes


class Answer(NamedTuple):
    output: int  # the best one; OTHER if the scores are not numbers
    predicted: int  # the class that owns it, or OTHER
    confidence: float
    scores: NDArray[np.float32]  # for each class, the sum of its outputs' probabilities
    truth_rank: int  # outputs ahead of the true class's best


class AnswerReader:
    """Reads outputs as answers about the data's classes. Without a match, all are OTHER."""

    def __init__(self, class_count: int, match: ClassMatch | None):
        self._outputs = [np.array(outputs) for outputs in match.outputs] if match else []
        self._owners = np.full(class_count, OTHER)
        for index, outputs in enumerate(self._outputs):
            self._owners[outputs] = index

    def answer(self, probabilities: NDArray[np.float64], truth: int | None) -> Answer:
        if not np.isfinite(probabilities).all():
            nothing = np.zeros(len(self._outputs), np.float32)
            return Answer(OTHER, OTHER, 0.0, nothing, max(5, len(probabilities)))
        output = int(probabilities.argmax())
        predicted = int(self._owners[output])
        scores = np.bincount(self._owners + 1, probabilities)[1:].astype(np.float32)
        confidence = probabilities[output] if predicted == OTHER else min(scores[predicted], 1)
        rank = 0 if truth in (None, predicted) else self._rank(probabilities, truth)
        return Answer(output, predicted, round(float(confidence), 6), scores, rank)

    def _rank(self, probabilities: NDArray[np.float64], truth: int) -> int:
        """Of equal scores, which 8-bit outputs often give, the first output wins."""
        outputs = self._outputs[truth]
        best = outputs[probabilities[outputs].argmax()]
        score = probabilities[best]
        return int((probabilities[:best] >= score).sum() + (probabilities[best:] > score).sum())


@dataclass
class Trial:
    normalization: Normalization
    match: ClassMatch
    departure: int  # how far it is from what was assumed; 0 is not at all
    truth: list[int] = field(default_factory=list)
    predicted: list[int] = field(default_factory=list)
    true_scores: list[float] = field(default_factory=list)

    @property
    def correct(self) -> int:
        return sum(a == b for a, b in zip(self.truth, self.predicted, strict=True))

    @property
    def result(self) -> str:
        return f"{self.correct} of {len(self.truth)} sample images right"

    @property
    def merit(self) -> float:
        """Confidence in the true class tells apart scalings that get the same images right."""
        return self.correct + sum(self.true_scores)


@dataclass(frozen=True)
class SearchResult:
    best: Trial
    is_plausible: bool  # enough to go on where no scaling is known
    is_clear: bool  # enough to overturn what was assumed
    ties: Sequence[Trial] = ()  # other scalings that the sample cannot tell from the best


def stratified_sample(truth: Sequence[int]) -> list[int]:
    """Positions in `truth`, taken from each class in turn."""
    taken: Counter[int] = Counter()
    turns = {}
    for position in np.random.default_rng(0).permutation(len(truth)).tolist():
        turns[position] = taken[truth[position]]
        taken[truth[position]] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:SAMPLE_IMAGES])


def trials_for(model: Model, matches: list[ClassMatch], any_scaling: bool) -> list[Trial]:
    """Every combination of what nobody stated. The first match is the assumed one."""
    return [
        Trial(normalization, match, departure + (match is not matches[0]))
        for normalization, departure in _normalizations(model, any_scaling).items()
        for match in matches
    ]


def search(
    classifier: Classifier, trials: list[Trial], sample: Iterable[tuple[Frame, int]]
) -> SearchResult:
    """`sample` gives each image with its class in the data."""
    class_count = classifier.model.class_count
    readers = [AnswerReader(class_count, trial.match) for trial in trials]
    for frame, data_class in sample:
        probabilities = {}
        for normalization in dict.fromkeys(trial.normalization for trial in trials):
            classifier.use_normalization(normalization)
            probabilities[normalization] = classifier.probabilities_of(frame)
        for trial, reader in zip(trials, readers, strict=True):
            truth = trial.match.of_data[data_class]
            answer = reader.answer(probabilities[trial.normalization], truth)
            trial.truth.append(truth)
            trial.predicted.append(answer.predicted)
            trial.true_scores.append(float(answer.scores[truth]))
    if not trials[0].truth:
        return SearchResult(trials[0], is_plausible=False, is_clear=False)

    def is_beyond_luck(trial: Trial) -> bool:
        luck = chance_of_at_least(trial.correct, len(trial.truth), _guess(trial, class_count))
        return luck * len(trials) < _FALSE_FIND_RATE

    # Some order of the classes fits any handful of images, so another order must beat luck.
    best = _plainest([t for t in trials if t.match is trials[0].match or is_beyond_luck(t)])
    share, guess = best.correct / len(best.truth), _guess(best, class_count)
    if share <= _shuffled_share(best) or not _tells_classes_apart(best):
        return SearchResult(best, is_plausible=False, is_clear=False)
    return SearchResult(
        best,
        is_plausible=share >= _CONVINCING_SHARE or is_beyond_luck(best),
        is_clear=is_beyond_luck(best) and share >= guess + _CLEAR_FIT * (1 - guess),
        ties=[
            trial
            for trial in trials
            if trial is not best and trial.match is best.match
            if trial.correct >= best.correct and not _clearly_better(best, trial)
        ],
    )


def _normalizations(model: Model, any_scaling: bool) -> dict[Normalization, int]:
    """Each with its departure: 2 for each change, where a change of class order counts 1."""
    assumed = model.normalization
    is_bgr = assumed.bgr if assumed else model.stated_bgr
    may_swap = "channel order" not in model.stated and model.input.channels == 3 and not is_bgr
    found = {assumed: 0} if assumed else {}
    if assumed and may_swap:
        found[in_bgr(assumed)] = 2
        if assumed not in CONVENTIONS.values():  # typed figures may be in either order
            found[replace(assumed, bgr=True)] = 2
    if any_scaling and "scaling" not in model.stated:
        departure = 2 if assumed else 0
        for scaling in CONVENTIONS.values():
            if not (is_bgr or scaling.bgr):
                found.setdefault(scaling, departure)
            if is_bgr or may_swap:
                found.setdefault(in_bgr(scaling), departure + (0 if is_bgr else 2))
    return found


def _plainest(trials: list[Trial]) -> Trial:
    """The trial that departs least, of those that are not clearly worse than the best."""
    ranked = sorted(trials, key=lambda trial: -trial.merit)
    leaders = {trial.departure: trial for trial in reversed(ranked)}
    return next(t for _, t in sorted(leaders.items()) if not _clearly_better(ranked[0], t))


def _clearly_better(trial: Trial, other: Trial) -> bool:
    logs = np.log(np.maximum([trial.true_scores, other.true_scores], _LEAST_PROBABILITY))
    gains = logs[0] - logs[1]
    if trial.correct > other.correct and gains.mean() > math.log(2):
        return True
    is_steady = len(gains) >= 10 and gains.mean() > 2 * gains.std(ddof=1) / math.sqrt(len(gains))
    gained = trial.correct - other.correct
    return bool(gained >= 0 and is_steady) or gained > 2 * math.sqrt(len(gains) / 2)


def _guess(trial: Trial, class_count: int) -> float:
    """The share that it would get right by luck."""
    owned = sum(len(trial.match.outputs[truth]) for truth in trial.truth) / len(trial.truth)
    can_shuffle = len(trial.truth) >= 10 and len(set(trial.truth)) > 1
    return max(owned / class_count, _shuffled_share(trial) if can_shuffle else 0)


def _tells_classes_apart(trial: Trial) -> bool:
    """One answer to every image has recalls that sum to 1, however common its class is."""
    right = Counter(a for a, b in zip(trial.truth, trial.predicted, strict=True) if a == b)
    return sum(right[each] / count for each, count in Counter(trial.truth).items()) > 1


def _shuffled_share(trial: Trial) -> float:
    """What these same answers would score if shuffled. A constant guess scores just this."""
    truths, answers = Counter(trial.truth), Counter(trial.predicted)
    return sum(truths[each] * answers[each] for each in truths) / len(trial.truth) ** 2
