"""Boxes, and the arithmetic on them that every family shares."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from edge.runtimes.session import Array

NMS_OVERLAP = 0.65  # intersection over union
_CANDIDATES_PER_BOX = 10


class Boxes(NamedTuple):
    xyxy: Array  # (N, 4) float32: left, top, right, bottom
    scores: Array  # (N,) float32
    classes: Array  # (N,) whole numbers: the model's own indices

    def take(self, rows: Array) -> "Boxes":
        return Boxes(self.xyxy[rows], self.scores[rows], self.classes[rows])

    def xywh(self) -> Array:
        rectangles = self.xyxy.copy()
        rectangles[:, 2:] -= rectangles[:, :2]
        return rectangles


NO_BOXES = Boxes(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.intp))

# The last output's boxes that score at least this much, in the model's own units.
Decoder = Callable[[float], Boxes]


def corners(centres_and_sizes: Array) -> Array:
    centres, halves = centres_and_sizes[:, :2], centres_and_sizes[:, 2:4] / 2
    return np.concatenate((centres - halves, centres + halves), axis=1)


def best_first(boxes: Boxes, limit: int) -> Boxes:
    return boxes.take(np.argsort(-boxes.scores, kind="stable")[:limit])


def suppress(boxes: Boxes, limit: int) -> Boxes:
    """Non-maximum suppression within each class. The result is best first."""
    rectangles = boxes.xywh()
    # Quantised scores often tie. Of those the smaller box stays, wherever its anchor lies.
    order = (rectangles[:, 2] * rectangles[:, 3]).argsort(kind="stable")
    boxes, rectangles = boxes.take(order), rectangles[order]
    listed = rectangles.tolist(), boxes.scores.tolist(), boxes.classes.tolist()
    # Its time is quadratic, and a worse box never removes a better one: so try the best few first.
    few = _CANDIDATES_PER_BOX * limit
    kept = cv2.dnn.NMSBoxesBatched(*listed, 0, NMS_OVERLAP, top_k=few)
    if len(kept) < limit and len(rectangles) > few:
        kept = cv2.dnn.NMSBoxesBatched(*listed, 0, NMS_OVERLAP)
    return boxes.take(np.asarray(kept[:limit], np.intp))
