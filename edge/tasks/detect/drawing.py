"""Draws a detector's answers on their frame."""

import colorsys
from collections.abc import Sequence

import cv2

from edge.frames.stream import Frame
from edge.tasks.answers import Prediction

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_PIXELS_PER_STROKE = 400  # of the frame's longer side
_HUE_STEP = 0.618  # the golden ratio keeps neighbouring classes far apart


def drawn_jpeg(frame: Frame, objects: Sequence[Prediction]) -> bytes:
    canvas = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    stroke = max(1, round(max(frame.shape) / _PIXELS_PER_STROKE))
    size, weight = 0.2 + stroke / 7, max(1, stroke // 2)
    for each in reversed(objects):  # so that the surest lie on top
        left, top, right, bottom = map(round, each.box or ())
        colour = [255 * part for part in colorsys.hsv_to_rgb(each.index * _HUE_STEP % 1, 0.6, 1)]
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, stroke)
        text = f"{each.label} {each.confidence:.0%}"
        (width, height), below = cv2.getTextSize(text, _FONT, size, weight)
        x, y = max(0, min(left, frame.shape[1] - width)), max(top, height + below + stroke)
        cv2.rectangle(canvas, (x, y - height - below - stroke), (x + width, y), colour, cv2.FILLED)
        cv2.putText(canvas, text, (x, y - below), _FONT, size, (0, 0, 0), weight, cv2.LINE_AA)
    return bytes(cv2.imencode(".jpg", canvas)[1])
