"""Scales frames to a model's size, with no allocation while the frames keep one size."""

import math

import cv2
import numpy as np

from edge.records.model import Model
from edge.runtimes.session import Array


def source_size(model: Model) -> tuple[int, int]:
    """The smallest frame, as width and height, that needs no enlarging."""
    fraction = model.crop_fraction if model.resize == "crop" else 1.0
    return math.ceil(model.input.width / fraction), math.ceil(model.input.height / fraction)


class Resizer:
    """Bilinear sampling alone skips pixels past a factor of 2, so larger frames are halved first.

    Exact halving is the one area reduction that OpenCV has vector code for.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._size = (model.input.width, model.input.height)
        self._frame_shape: tuple[int, ...] = ()
        self._window = (slice(None), slice(None))
        self._halves: list[tuple[tuple[int, int], Array]] = []
        self._fits = False

    def __call__(self, frame: Array, spare: Array) -> Array:
        """The scaled frame: `spare`, or `frame` itself if it has the right size."""
        if frame.shape != self._frame_shape:
            self._plan(frame.shape)
        if self._fits:
            return frame
        frame = frame[self._window]
        for size, half in self._halves:
            frame = cv2.resize(frame, size, half, 0, 0, cv2.INTER_AREA)
        return cv2.resize(frame, self._size, spare, 0, 0, cv2.INTER_LINEAR)

    def _plan(self, shape: tuple[int, ...]) -> None:
        width, height = self._kept_size(shape[1], shape[0])
        times = max(0, min(width // self._size[0], height // self._size[1]).bit_length() - 1)
        # Under one pixel of the result is trimmed, so that every halving is exact.
        width, height = width >> times << times, height >> times << times
        left, top = (shape[1] - width) // 2, (shape[0] - height) // 2
        self._window = (slice(top, top + height), slice(left, left + width))
        sizes = [(width >> step, height >> step) for step in range(1, times + 1)]
        self._halves = [((w, h), np.empty((h, w, 3), np.uint8)) for w, h in sizes]
        self._fits = (shape[1], shape[0]) == (width, height) == self._size
        self._frame_shape = shape

    def _kept_size(self, width: int, height: int) -> tuple[int, int]:
        if self._model.resize == "stretch":
            return width, height
        scale = min(width / self._size[0], height / self._size[1]) * self._model.crop_fraction
        return max(1, round(self._size[0] * scale)), max(1, round(self._size[1] * scale))
