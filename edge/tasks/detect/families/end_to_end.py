"""Heads that need no NMS: each row is a box, its score and its class."""

import numpy as np

from edge.records.model import Model
from edge.tasks.detect.boxes import Boxes, Decoder, corners
from edge.tasks.detect.families.output import Output


def decoder(model: Model, outputs: list[Output]) -> Decoder:
    """YOLOv10, YOLO26 and exports with `nms=True` give corners."""
    output = outputs[0]

    def decode(threshold: float) -> Boxes:
        table = output.rows()
        rows = output.real(table[table[:, 4] >= output.level(threshold)])
        return Boxes(rows[:, :4], rows[:, 4], rows[:, 5].round().astype(np.intp))

    return decode


def centred_decoder(model: Model, outputs: list[Output]) -> Decoder:
    """RT-DETR gives centres and sizes."""
    decode_rows = decoder(model, outputs)

    def decode(threshold: float) -> Boxes:
        places, scores, classes = decode_rows(threshold)
        return Boxes(corners(places), scores, classes)

    return decode
