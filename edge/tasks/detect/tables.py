"""The tables that a detector's answers are stored as. As JSON they would be ten times the size."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError

Table = NDArray[Any]

# One row for each labelled object that is no crowd, in the order of the classes.
OBJECT = np.dtype([("class", "<u2"), ("image", "<u4")])
# One row for each detection, by class and then best first. `hits` and `ignored` have a bit for
# each of COCO's ten overlaps: it found an object, or it fell on a crowd.
MATCH = np.dtype([("class", "<u2"), ("image", "<u4"), ("hits", "<u2"), ("ignored", "<u2")])
# One row for each likely detection, by image. The box is in fractions of the image.
BOX = np.dtype([("image", "<u4"), ("output", "<u4"), ("score", "<f2"), ("xywh", "<f2", 4)])

DAMAGED = "a detector's answers in this run are damaged. Export the run again."

_MOST_BYTES = 2**29


def table_of(row: np.dtype[Any], columns: Mapping[str, Any]) -> Table:
    """As long as its first column."""
    table = np.zeros(len(next(iter(columns.values()))), row)
    for name, values in columns.items():
        table[name] = values
    return table


def pack(table: Table) -> bytes:
    return zlib.compress(table.tobytes())


def unpack(packed: bytes, row: np.dtype[Any], limits: Mapping[str, int]) -> Table:
    """Each column in `limits` must lie below its limit, which a run from elsewhere may not."""
    try:
        stream = zlib.decompressobj()
        table = np.frombuffer(stream.decompress(packed, _MOST_BYTES), row)
        if stream.eof and all((table[name] < limit).all() for name, limit in limits.items()):
            return table
    except (zlib.error, ValueError):
        pass
    raise InputError(DAMAGED)
