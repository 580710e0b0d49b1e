"""TFLite_Detection_PostProcess, which ends SSD and EfficientDet-Lite and has done the NMS."""

import numpy as np

from edge.records.model import Model
from edge.tasks.detect.boxes import Boxes, Decoder
from edge.tasks.detect.families.output import Output

_X_FIRST = np.array([1, 0, 3, 2])


def decoder(model: Model, outputs: list[Output]) -> Decoder:
    def decode(threshold: float) -> Boxes:
        yxyx, classes, scores, count = (each.real(each.view()).ravel() for each in outputs)
        # Past the count, the rows hold whatever an earlier frame left.
        kept = (scores[: round(count.item())] >= threshold).nonzero()[0]
        xyxy = yxyx.reshape(-1, 4)[kept[:, None], _X_FIRST]
        return Boxes(xyxy, scores[kept], classes[kept].round().astype(np.intp))

    return decode
