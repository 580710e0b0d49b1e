"""Turns a frame into a model's input, in the runtime's own buffer.

Every choice is made once, when the function is built. A frame then takes only the OpenCV calls
that this model needs, on arrays that already exist.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from edge.records.conventions import CONVENTIONS, convention_of_range
from edge.records.model import InputSpec, Model, Normalization
from edge.runtimes.session import Array

Step = Callable[[Array, Array], object]  # from the first array into the second

_PIXELS = np.arange(256, dtype=np.uint8)
_PADDING = 114  # the grey that every YOLO is trained with
_SIGN_BIT = np.uint8(128)
# OpenCV looks up any type of the right width, but older versions know no float16.
_STORAGE = {"int8": "uint8", "float16": "int16"}


def make_preprocessor(
    model: Model, normalization: Normalization, buffer: Callable[[], Array]
) -> Callable[[Array], None]:
    spec = model.input
    is_padded = model.resize.startswith("letterbox")
    resize = Letterboxer(model) if is_padded else _resizer(model)
    spare = np.empty((spec.height, spec.width, 3), np.uint8)
    convert, shape = _converter(spec, normalization)
    storage = np.dtype(_STORAGE.get(spec.dtype, spec.dtype))

    def resize_only(frame: Array) -> None:
        target = buffer().view(storage).reshape(shape)
        if resize(frame, target) is frame:
            np.copyto(target, frame)

    def resize_and_convert(frame: Array) -> None:
        convert(resize(frame, spare), buffer().view(storage).reshape(shape))

    return resize_only if convert is _copy and not is_padded else resize_and_convert


def input_table(spec: InputSpec, normalization: Normalization) -> Array:
    """What the model is fed in each of its channels (rows) for each pixel value (columns)."""
    mean, std = _mean_and_std(spec, normalization)
    values: Array = (_PIXELS - mean[:, None]) / std[:, None]
    if "int" not in spec.dtype:
        return values.astype(spec.dtype)
    limits = np.iinfo(spec.dtype)
    levels = np.rint(values / (spec.scale or 1) + spec.zero_point).clip(limits.min, limits.max)
    if limits.bits == 8:
        unchanged = np.broadcast_to(_PIXELS + float(limits.min), values.shape)
        # `raw` means the bytes as they are, unless the range was itself calibrated on 0-255.
        own = convention_of_range(spec.dtype, spec.scale or 1, spec.zero_point)
        wants_bytes = (values == _PIXELS).all() and own != CONVENTIONS["raw"]
        # (x - 127.5) / 127.5 at a scale of 1/128 differs from the bytes only by rounding.
        if wants_bytes or np.abs(levels - unchanged).max() <= 1:
            levels = unchanged
    table: Array = levels.astype(spec.dtype, order="C")
    return table


def _mean_and_std(spec: InputSpec, normalization: Normalization) -> tuple[Array, Array]:
    mean, std = np.array(normalization.mean), np.array(normalization.std)
    if spec.channels == 1:
        return mean.mean(keepdims=True), std.mean(keepdims=True)
    return mean, std


def _converter(spec: InputSpec, normalization: Normalization) -> tuple[Step, tuple[int, ...]]:
    """The step from resized pixels to the input, and the shape in which it wants the input."""
    table = input_table(spec, normalization)
    scalers = list(map(_scaler, table, *_mean_and_std(spec, normalization)))
    plane = (spec.height, spec.width)
    swap = normalization.bgr
    if spec.channels == 1:
        return _recoloured(cv2.COLOR_RGB2GRAY, plane, scalers[0]), plane
    if spec.layout == "nchw":
        return _by_plane(plane, scalers, swap), (3, *plane)
    packed = (*plane, 3)
    if not (table == table[0]).all():
        return _repacked(_by_plane(plane, scalers, swap), plane, table.dtype.name), packed
    return _recoloured(cv2.COLOR_RGB2BGR, packed, scalers[0]) if swap else scalers[0], packed


def _scaler(row: Array, mean: float, std: float) -> Step:
    """The quickest call that maps pixels as `row` does."""
    if row.dtype == np.float32:
        gain, offset = float(1 / std), float(-mean / std)
        return lambda pixels, out: cv2.addWeighted(pixels, gain, pixels, 0, offset, out, cv2.CV_32F)
    row = row.view(_STORAGE.get(row.dtype.name, row.dtype.name))
    if row.dtype == np.uint8 and (row == _PIXELS).all():
        return _copy
    if row.dtype == np.uint8 and (row == _PIXELS ^ _SIGN_BIT).all():
        return lambda pixels, out: np.bitwise_xor(pixels, _SIGN_BIT, out)
    return lambda pixels, out: cv2.LUT(pixels, row, out)


def _copy(pixels: Array, out: Array) -> None:
    np.copyto(out, pixels)


def _recoloured(code: int, shape: tuple[int, ...], scale: Step) -> Step:
    between = np.empty(shape, np.uint8)
    return lambda pixels, out: scale(cv2.cvtColor(pixels, code, between), out)


def _by_plane(plane: tuple[int, int], scalers: list[Step], swap: bool) -> Step:
    planes = list(np.empty((3, *plane), np.uint8))
    steps = list(enumerate(zip(scalers, planes[::-1] if swap else planes, strict=True)))

    def convert(pixels: Array, out: Array) -> None:
        cv2.split(pixels, planes)
        for channel, (scale, source) in steps:
            scale(source, out[channel])

    return convert


def _repacked(to_planes: Step, plane: tuple[int, int], dtype: str) -> Step:
    """Splitting, scaling and merging beats OpenCV's three-channel arithmetic and tables."""
    scaled = np.empty((3, *plane), _STORAGE.get(dtype, dtype))
    planes = list(scaled)

    def convert(pixels: Array, out: Array) -> None:
        to_planes(pixels, scaled)
        cv2.merge(planes, out)

    return convert


def source_size(model: Model) -> tuple[int, int]:
    """The smallest frame, as width and height, that needs no enlarging."""
    fraction = model.crop_fraction if model.resize == "crop" else 1.0
    return math.ceil(model.input.width / fraction), math.ceil(model.input.height / fraction)


class Placement(NamedTuple):
    """Where the whole frame lies in the model's input, in the input's pixels."""

    left: int
    top: int
    width: int
    height: int


def placement(model: Model, width: int, height: int) -> Placement:
    """For a frame of this size that is stretched or letterboxed."""
    full_width, full_height = model.input.width, model.input.height
    if model.resize == "stretch":
        return Placement(0, 0, full_width, full_height)
    scale = min(full_width / width, full_height / height)
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    if model.resize == "letterbox-corner":
        return Placement(0, 0, width, height)
    return Placement((full_width - width) // 2, (full_height - height) // 2, width, height)


class Letterboxer:
    """Paints the padding only when the frames' size changes, so `spare` must be its own."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._frame_shape: tuple[int, ...] = ()

    def __call__(self, frame: Array, spare: Array) -> Array:
        if frame.shape == spare.shape:
            return frame
        if frame.shape != self._frame_shape:
            left, top, width, height = placement(self._model, frame.shape[1], frame.shape[0])
            spare.fill(_PADDING)
            self._size, self._window = (width, height), spare[top:, left:][:height, :width]
            self._frame_shape = frame.shape
        cv2.resize(frame, self._size, self._window, 0, 0, cv2.INTER_LINEAR)
        return spare


def _resizer(model: Model) -> Callable[[Array, Array], Array]:
    """Detectors are trained and judged on plain bilinear samples, of the whole frame."""
    if not model.detector:
        return Resizer(model)
    size = (model.input.width, model.input.height)
    return lambda frame, spare: cv2.resize(frame, size, spare, 0, 0, cv2.INTER_LINEAR)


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
