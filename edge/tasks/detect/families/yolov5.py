"""YOLOv5's head: centre, size, objectness, and a score for each class."""

import numpy as np

from edge.records.model import Model
from edge.runtimes.session import Array
from edge.tasks.detect.boxes import Boxes, Decoder, corners
from edge.tasks.detect.families.output import Output


def decoder(model: Model, outputs: list[Output]) -> Decoder:
    def decode(threshold: float) -> Boxes:
        _, places, scores, classes = likely_rows(outputs[0], threshold)
        return Boxes(corners(places), scores, classes)

    return decode


def likely_rows(output: Output, threshold: float) -> tuple[Array, Array, Array, Array]:
    """The numbers, first four columns, scores and classes of the rows that score this much."""
    table = output.rows()
    # A score is at most its objectness, so one column rules out nearly every row.
    numbers = (table[:, 4] >= output.level(threshold)).nonzero()[0]
    rows = output.real(table[numbers])
    classes = rows[:, 5:].argmax(axis=1)
    scores = rows[:, 4] * rows[np.arange(len(rows)), classes + 5]
    kept = (scores >= threshold).nonzero()[0]
    return numbers[kept], rows[kept, :4], scores[kept], classes[kept]
