"""YOLOX's head, whose boxes are offsets from their cells and logarithms of sizes, in strides."""

import math

import numpy as np

from edge.records.model import InputSpec, Model
from edge.runtimes.session import Array
from edge.tasks.detect.boxes import Boxes, Decoder, corners
from edge.tasks.detect.families.output import Output
from edge.tasks.detect.families.yolov5 import likely_rows

# Most have strides of 8, 16 and 32. Others add or drop a level at either end.
_STRIDES = (4, 8, 16, 32, 64, 128)
_PYRAMIDS = [_STRIDES[first:last] for first in range(3) for last in range(first + 2, 7)]
_LARGEST_LOGARITHM = 20  # far past any image, and short of overflowing


def decoder(model: Model, outputs: list[Output]) -> Decoder:
    cells: Array | None = None

    def decode(threshold: float) -> Boxes:
        nonlocal cells
        if cells is None:  # some graphs do not say how many rows they give
            cells = _cells(model.input, len(outputs[0].rows()))
        numbers, places, scores, classes = likely_rows(outputs[0], threshold)
        own = cells[numbers]
        places[:, :2] += own[:, :2]
        places[:, 2:] = np.exp(np.minimum(places[:, 2:], _LARGEST_LOGARITHM))
        return Boxes(corners(places * own[:, 2:]), scores, classes)

    return decode


def strides_of(image: InputSpec, cells: float) -> tuple[int, ...]:
    """The pyramid that has this many cells over the image; empty if none has."""
    counts = {
        sum(math.prod(_grid(image, stride)) for stride in strides): strides for strides in _PYRAMIDS
    }
    return next((strides for count, strides in counts.items() if count == cells), ())


def _grid(image: InputSpec, stride: int) -> tuple[int, int]:
    return math.ceil(image.height / stride), math.ceil(image.width / stride)


def _cells(image: InputSpec, count: int) -> Array:
    """The column, row and stride of each."""
    cells = [
        (column, row, stride)
        for stride in strides_of(image, count)
        for row, column in np.ndindex(_grid(image, stride))
    ]
    return np.array(cells, np.float32)
