"""Ranks each image's score within its class, from scores that need not fit in memory."""

import tempfile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from edge.config.places import places

_IN_MEMORY_BYTES = 2**20
_CHUNK_SCORES = 2**16


def score_spool() -> IO[bytes]:
    """Images × classes can outgrow a board's memory, and so can /tmp, which is often a tmpfs."""
    folder = str(places().data_dir) if places().data_dir.is_dir() else None
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder)


def class_ranks(
    spool: IO[bytes], class_count: int, truth: list[int], own: list[float]
) -> list[int]:
    """For each image, how many score at least its `own` score in its true class.

    The spool holds a float32 row of scores for each image.
    """
    classes = np.array(truth, np.int64)
    keys = _keys(classes, np.array(own, np.float32))
    order = np.argsort(keys)
    thresholds = keys[order]
    reached = np.zeros(len(keys) + 1, np.int64)  # scores, by how many thresholds they reach
    spool.seek(0)
    while chunk := spool.read(4 * class_count * max(1, _CHUNK_SCORES // class_count)):
        scores = np.frombuffer(chunk, np.float32).reshape(-1, class_count)
        positions = np.searchsorted(thresholds, _keys(np.arange(class_count), scores), "right")
        np.add.at(reached, positions.ravel(), 1)
    at_least = np.empty(len(keys), np.int64)
    at_least[order] = reached[::-1].cumsum()[::-1][1:]
    in_later_classes = len(keys) * (class_count - 1 - classes)
    return list((at_least - in_later_classes).tolist())


def _keys(classes: NDArray[np.int64], scores: NDArray[np.float32]) -> NDArray[np.int64]:
    """Sort by class, then by score: floats that are not negative order like their bits."""
    return np.asarray(classes.astype(np.int64) << 32 | np.abs(scores).view(np.int32))
