"""How far two detectors give the same boxes, which needs no labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.tasks.detect.tables import Table

# A confident box's counterpart may score less, or one near the threshold would seem to vanish.
LIKELY_SCORE = DEFAULT_THRESHOLD / 2

_SAME_OBJECT, _SAME_BOX = 0.75, 0.9  # overlaps
_SAME_SCORE = 0.03


class Agreement(NamedTuple):
    boxes: int  # the confident ones of both
    images: int  # that have any
    agreed: int  # the other detector finds that object too
    identical: int  # and with nearly that box and that score


def agreement(one: Table, other: Table) -> Agreement:
    """Of two BOX tables, over the confident boxes of both: an invented box counts as a lost one."""
    both = np.concatenate([one, other])
    images = np.unique(both["image"][both["score"] >= DEFAULT_THRESHOLD])
    boxes = agreed = identical = 0
    for image in images:
        pair = one[one["image"] == image], other[other["image"] == image]
        for own, others in (pair, pair[::-1]):
            own = own[own["score"] >= DEFAULT_THRESHOLD]
            overlap = overlaps(own["xywh"], others["xywh"])
            overlap *= own["output"][:, None] == others["output"]
            is_as_sure = abs(own["score"][:, None] - others["score"]) <= _SAME_SCORE
            is_equal = (own["xywh"][:, None] == others["xywh"]).all(axis=2)  # even with no area
            overlap[is_equal & (own["output"][:, None] == others["output"])] = 1
            boxes += len(own)
            agreed += int((overlap >= _SAME_OBJECT).any(axis=1).sum())
            identical += int(((overlap >= _SAME_BOX) & is_as_sure).any(axis=1).sum())
    return Agreement(boxes, len(images), agreed, identical)


def overlaps(
    xywh: NDArray[Any], others: NDArray[Any], crowds: NDArray[np.bool_] | None = None
) -> NDArray[np.float64]:
    """Intersection over union, with a row for each box. With a crowd, it is over the box alone."""
    from faster_coco_eval.core import mask

    if not (len(xywh) and len(others)):
        return np.zeros((len(xywh), len(others)))
    flags = [0] * len(others) if crowds is None else crowds.astype(int).tolist()
    return np.array(mask.iou(xywh.tolist(), others.tolist(), flags), float)
