"""Which detections found an object, by COCO's rules. faster-coco-eval does the matching."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from edge.tasks.detect.agreement import overlaps
from edge.tasks.detect.classes import NO_CLASS
from edge.tasks.detect.precision import OVERLAPS, Ranking
from edge.tasks.detect.sets.box_set import Floats, Integers, Objects
from edge.tasks.detect.tables import MATCH, OBJECT, Table, table_of

_BATCH_IMAGES = 64  # the library's cost is mostly for each call


class Found(NamedTuple):
    """One image's detections, best first."""

    xywh: Floats
    scores: Floats
    outputs: Integers  # the model's own classes


class Matcher:
    """Takes images one by one, and keeps only a few bytes for each detection."""

    def __init__(self, of_output: Sequence[int], of_data: Sequence[int]) -> None:
        """Both give the class that is scored, or -1: for the model's classes, and the set's."""
        self._of_output = np.array([*of_output, NO_CLASS])
        self._of_data = np.array(of_data)
        self._images = 0
        self._objects: list[Table] = [np.zeros(0, OBJECT)]
        self._matches: list[Table] = [np.zeros(0, MATCH)]
        self._scores: list[Floats] = [np.zeros(0)]
        self._begin_batch()

    def add(self, found: Found, objects: Objects) -> None:
        image, self._images = self._images, self._images + 1
        objects = objects._replace(classes=self._of_data[objects.classes])
        counted = objects.classes[~objects.crowds & (objects.classes != NO_CLASS)]
        self._objects.append(table_of(OBJECT, {"class": counted, "image": image}))
        is_known = (found.outputs >= 0) & (found.outputs < len(self._of_output))
        classes = self._of_output[np.where(is_known, found.outputs, -1)]
        scored = classes != NO_CLASS
        xywh, scores, classes = found.xywh[scored], found.scores[scored], classes[scored]
        matches = table_of(MATCH, {"class": classes, "image": image})
        self._matches.append(matches)
        self._scores.append(scores)
        # Only pairs that could match go to the library: most detections are faint and far off.
        is_near = overlaps(xywh, objects.xywh, objects.crowds) >= OVERLAPS[0]
        is_near &= classes[:, None] == objects.classes
        for at in np.flatnonzero(is_near.any(axis=0)):
            group = self._group(image, objects.classes[at])
            self._truth.append(_entry(group, objects.xywh[at], iscrowd=int(objects.crowds[at])))
        for at in np.flatnonzero(is_near.any(axis=1)):
            group = self._group(image, classes[at])
            self._found.append(_entry(group, xywh[at], score=float(scores[at])))
            self._rows.append(matches[at : at + 1])
        if self._images % _BATCH_IMAGES == 0:
            self._match_batch()

    def ranking(self) -> Ranking:
        self._match_batch()
        objects, matches = np.concatenate(self._objects), np.concatenate(self._matches)
        matches = matches[np.lexsort((-np.concatenate(self._scores), matches["class"]))]
        # What comes after a class's last hit cannot change its precision at any recall.
        hits = np.flatnonzero(matches["hits"])
        last_hit = np.full(int(matches["class"].max(initial=0)) + 1, -1)
        np.maximum.at(last_hit, matches["class"][hits], hits)
        matches = matches[np.arange(len(matches)) <= last_hit[matches["class"]]]
        return Ranking(self._images, objects[objects["class"].argsort(kind="stable")], matches)

    def _begin_batch(self) -> None:
        self._groups: dict[tuple[int, int], int] = {}
        self._truth: list[dict[str, Any]] = []
        self._found: list[dict[str, Any]] = []
        self._rows: list[Table] = []  # for each of `_found`, a view of its row in the matches

    def _group(self, image: int, of_class: int) -> int:
        """To the library each class of an image is an image, or it would try every class."""
        return self._groups.setdefault((image, of_class), len(self._groups))

    def _match_batch(self) -> None:
        if self._found:
            truth, found = (_as_coco(len(self._groups), it) for it in (self._truth, self._found))
            for bit, overlap in enumerate(OVERLAPS):
                for detection, of_object in _pairs(truth, found, overlap):
                    column = "ignored" if self._truth[of_object]["iscrowd"] else "hits"
                    self._rows[detection][column] |= 1 << bit
        self._begin_batch()


def _entry(group: int, xywh: Floats, **more: float) -> dict[str, Any]:
    return {"image_id": group, "category_id": 0, "bbox": xywh.tolist(), "area": 1, **more}


def _as_coco(groups: int, entries: list[dict[str, Any]]) -> Any:
    return COCO(
        {
            "images": [{"id": group} for group in range(groups)],
            "categories": [{"id": 0}],
            "annotations": [{**entry, "id": id_} for id_, entry in enumerate(entries, 1)],
        }
    )


def _pairs(truth: Any, found: Any, overlap: float) -> list[tuple[int, int]]:
    """The places of each detection and the object that it takes, at one overlap."""
    judge = COCOeval_faster(truth, found, "bbox")
    judge.params.iouThrs = np.array([overlap])
    judge.params.areaRng = judge.params.areaRng[:1]  # all sizes
    judge.params.maxDets = judge.params.maxDets[-1:]
    judge.evaluate()
    judge.accumulate()
    ids = (pair.split("_") for pair in judge.eval["matched"])
    return [(int(detection) - 1, int(of_object) - 1) for detection, of_object in ids]
