"""The raw head of YOLOv8, 11 and 26: centre, size, and a score for each class."""

from edge.records.model import Model
from edge.tasks.detect.boxes import Boxes, Decoder, corners
from edge.tasks.detect.families.output import Output


def decoder(model: Model, outputs: list[Output]) -> Decoder:
    output = outputs[0]

    def decode(threshold: float) -> Boxes:
        table = output.rows()
        best = table[:, 4:].max(axis=1)
        kept = (best >= output.level(threshold)).nonzero()[0]
        rows = table[kept]
        return Boxes(
            corners(output.real(rows[:, :4])), output.real(best[kept]), rows[:, 4:].argmax(axis=1)
        )

    return decode
