"""COCO's average precision from ranked matches, and how it varies with the choice of images.

The library can score only a whole set. A bootstrap needs hundreds of them, so here each image has
a weight instead: the number of times that it was drawn.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.tasks.detect.tables import Table
from edge.tasks.statistics import Z_TWO_SIDED

OVERLAPS = np.linspace(0.5, 0.95, 10)

_RECALLS = np.linspace(0, 1, 101)
# Only the draws' spread is used, which few draws give well enough.
_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_IMAGES = 300, 100, 150_000
_CELLS = 2**20  # of one working array
# COCO's AP runs high for a class with few objects, and resamples of those few do not show it. In
# simulations the excess is about this many times √(AP × (1 - AP) ÷ objects).
_FLATTERY = 0.35

Floats = NDArray[np.float64]


class Ranking:
    """A detector's matches on a set, as the tables OBJECT and MATCH."""

    def __init__(self, images: int, objects: Table, matches: Table) -> None:
        self.images, self.objects, self.matches = images, objects, matches
        self.classes, self.object_counts = np.unique(objects["class"], return_counts=True)

    @cached_property
    def precisions(self) -> Floats:
        """By each of `classes`, and by overlap."""
        once = np.ones((1, self.images), np.int32)
        return np.array([each[0] for _, each in self._by_class(once)]).reshape(-1, len(OVERLAPS))

    @property
    def map(self) -> float:
        return float(self.precisions.mean()) if len(self.classes) else 0.0

    @property
    def map50(self) -> float:
        return float(self.precisions[:, 0].mean()) if len(self.classes) else 0.0

    @cached_property
    def draws(self) -> Floats:
        """The mAP of resamples of the images. Sets of one size get the same ones, so they pair."""
        count = min(max(_DRAWN_IMAGES // self.images, _FEWEST_DRAWS), _MOST_DRAWS)
        widest = max(self.images, int(np.bincount(self.matches["class"]).max(initial=0)))
        at_once = max(1, _CELLS // widest)
        random, images = np.random.default_rng(0), self.images
        sums, classes = np.zeros(count), np.zeros(count)
        for start in range(0, count, at_once):
            rows = range(start, min(start + at_once, count))
            drawn = (np.bincount(random.integers(images, size=images), None, images) for _ in rows)
            for is_present, precisions in self._by_class(np.array(list(drawn), np.int32)):
                sums[rows] += precisions.mean(axis=1)
                classes[rows] += is_present
        return np.where(classes > 0, sums / np.maximum(classes, 1), self.map)

    def interval(self) -> tuple[float, float]:
        """95%, for the mAP on many more images of this kind."""
        value, margin = self.map, Z_TWO_SIDED * widened(self.draws, self.images)
        flattery = _FLATTERY * math.sqrt(max(0, value * (1 - value)))
        flattery *= float(np.mean(self.object_counts**-0.5))
        # A few objects that were all found, or all missed, resample to no spread at all.
        unseen = 1 - 0.025 ** (1 / len(self.objects))
        low = min(value - margin - flattery, value * (1 - unseen))
        high = max(value + margin, value + (1 - value) * unseen)
        return max(low, 0.0), min(high, 1.0)

    def _by_class(self, weights: NDArray[np.int32]) -> Iterator[tuple[NDArray[np.bool_], Floats]]:
        """For each class and row of weights: whether it has objects, and its AP at each overlap."""
        for of_class in self.classes.tolist():
            objects, matches = (_rows_of(it, of_class) for it in (self.objects, self.matches))
            totals = weights[:, objects["image"]].sum(axis=1, keepdims=True)
            yield totals[:, 0] > 0, _average_precisions(matches, weights, np.maximum(totals, 1))


def widened(draws: Floats, images: int) -> float:
    """Their standard deviation, which a bootstrap of few images understates."""
    return float(draws.std(ddof=1) * (1 + 2 / images))


def paired_error(before: Ranking, after: Ranking, share: float = 1.0) -> float:
    """The standard error of `after`'s mAP less this share of `before`'s, on the same images."""
    return widened(after.draws - share * before.draws, after.images)


def _rows_of(table: Table, of_class: int) -> Table:
    start, end = table["class"].searchsorted([of_class, of_class + 1])
    return table[start:end]


def _average_precisions(
    matches: Table, weights: NDArray[np.int32], objects: NDArray[Any]
) -> Floats:
    drawn = weights[:, matches["image"]]
    answered = drawn.cumsum(axis=1, dtype=np.int32)
    result = np.zeros((len(weights), len(OVERLAPS)))
    for bit in range(len(OVERLAPS)):
        hits = np.flatnonzero(matches["hits"] >> bit & 1)
        if not len(hits):
            continue
        right, judged = drawn[:, hits].cumsum(axis=1), answered[:, hits]
        if len(ignored := np.flatnonzero(matches["ignored"] >> bit & 1)):
            before = np.pad(drawn[:, ignored].cumsum(axis=1), ((0, 0), (1, 0)))
            judged = judged - before[:, ignored.searchsorted(hits)]
        precision = right / np.maximum(judged, 1)
        best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        # Each hit stands for those of the 101 recalls that it is the first to reach.
        recall = np.minimum(right / objects, 1)
        nearest = (recall * 100 + 0.5).astype(np.intp)
        reached = nearest + (_RECALLS[nearest] <= recall)
        result[:, bit] = (best_from_here * np.diff(reached, axis=1, prepend=0)).sum(axis=1)
    return result / len(_RECALLS)
