"""Lets labelled photos choose among the ways to feed, decode and name a detector's outputs."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.records.model import Model
from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.tasks.detect.agreement import overlaps
from edge.tasks.detect.classes import NO_CLASS, ClassMap
from edge.tasks.detect.matching import Found, Matcher
from edge.tasks.detect.precision import OVERLAPS, Ranking, paired_error
from edge.tasks.detect.sets.box_set import Objects
from edge.tasks.statistics import Z_ONE_SIDED

SAMPLE_IMAGES = 300
WORKING_MAP50 = 0.02  # a wrong convention finds next to nothing

# The images seen by the end of each round. A few expose a wrong scaling or decoding, but a wrong
# channel order costs only points.
_ROUNDS = (4, 16, 64, SAMPLE_IMAGES)
_HOPELESS = 0.4  # of the leader's mAP 50
_FINALISTS = 3  # of the best, and as many of the likeliest
_FEWEST_SWAPPED = 4  # objects

Answer = tuple[Found, Objects]
# A reading's answers on some of the set's images, without those that cannot be read.
Answerer = Callable[[int, Sequence[int]], Iterable[Answer]]


@dataclass
class Trial:
    reading: int
    classes: ClassMap
    ranking: Ranking


def search(
    readings: Sequence[Model], maps: Sequence[ClassMap], sample: Sequence[int], answer: Answerer
) -> Trial:
    """The likeliest trial that the sample does not show to be worse than the best."""
    alive = [
        (reading, classes)
        for reading, model in enumerate(readings)
        for classes in maps
        if classes.class_count == model.class_count
    ]
    for images in _ROUNDS:
        trials = [
            Trial(reading, classes, ranked(answer(reading, sample[:images]), classes))
            for reading, classes in alive
        ]
        is_last = images >= len(sample)
        leader = max(trials, key=lambda trial: trial.ranking.map)
        if leader.ranking.map50 >= WORKING_MAP50 or images > _ROUNDS[0] or is_last:
            trials = _contenders(trials, leader, are_few=images == _ROUNDS[0] and not is_last)
        alive = [(trial.reading, trial.classes) for trial in trials]
        if is_last or (len(trials) == 1 and images > _ROUNDS[0]):
            break
    return trials[0]


def ranked(answers: Iterable[Answer], classes: ClassMap) -> Ranking:
    matcher = Matcher(classes.of_output, classes.of_data)
    for found, objects in answers:
        matcher.add(found, objects)
    return matcher.ranking()


def _contenders(trials: list[Trial], leader: Trial, are_few: bool) -> list[Trial]:
    """Likeliest first. A few images may not dismiss the likeliest, nor any close rival."""
    best = leader.ranking
    hopeful = [it for it in trials if it.ranking.map50 >= _HOPELESS * best.map50]
    if are_few:
        return [it for it in trials if it is trials[0] or any(it is other for other in hopeful)]

    def is_worse(ranking: Ranking) -> bool:
        if ranking.map == best.map or ranking.images != best.images:
            return ranking.map < best.map
        return best.map - ranking.map > Z_ONE_SIDED * paired_error(ranking, best)

    close = [it for it in hopeful if not is_worse(it.ranking)]
    strongest = sorted(close, key=lambda trial: -trial.ranking.map)[:_FINALISTS]
    return [
        trial
        for place, trial in enumerate(close)
        if place < _FINALISTS or any(trial is other for other in strongest)
    ]


def misnamed(answers: Iterable[Answer], classes: ClassMap) -> str | None:
    """Says how a guessed order of the classes is wrong, if the boxes show that it is.

    A wrong order that is right for some classes would still earn a believable mAP.
    """
    pairs: Counter[tuple[int, int]] = Counter()  # the true class, and the one answered
    for found, objects in answers:
        sure = np.flatnonzero(found.scores >= DEFAULT_THRESHOLD)
        objects = objects.where(~objects.crowds)
        covers = overlaps(found.xywh[sure], objects.xywh) >= OVERLAPS[0]
        for at in np.flatnonzero(covers.any(axis=0)):
            output = found.outputs[sure[covers[:, at].argmax()]]
            is_known = 0 <= output < len(classes.of_output)
            answered = classes.of_output[output] if is_known else NO_CLASS
            pairs[classes.of_data[objects.classes[at]], answered] += 1
    of_truth, of_answer = Counter[int](), Counter[int]()
    for (truth, answered), count in pairs.items():
        of_truth[truth] += count
        of_answer[answered] += count
    for (truth, answered), count in pairs.most_common():
        is_mutual = 2 * count > max(of_truth[truth], of_answer[answered])
        if answered not in (truth, NO_CLASS) and count >= _FEWEST_SWAPPED and is_mutual:
            return f"it mostly takes '{classes.classes[truth]}' for '{classes.classes[answered]}'"
    right = sum(count for (truth, answered), count in pairs.items() if truth == answered)
    if pairs.total() >= _FEWEST_SWAPPED and 2 * right < pairs.total():
        return (
            f"it gives the right class to only {right} of the {pairs.total()} objects that it finds"
        )
    return None
