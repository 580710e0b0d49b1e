"""Turns a frame into a model's input, in the runtime's own buffer.

Every choice is made once, when the function is built. A frame then takes only the OpenCV calls
that this model needs, on arrays that already exist.
"""

from collections.abc import Callable

import cv2
import numpy as np

from edge.models.conventions import CONVENTIONS, convention_of_range
from edge.models.resize import Resizer
from edge.records.model import InputSpec, Model, Normalization
from edge.runtimes.graph import EIGHT_BIT
from edge.runtimes.session import Array

Step = Callable[[Array, Array], object]  # from the first array into the second

_PIXELS = np.arange(256, dtype=np.uint8)
_SIGN_BIT = np.uint8(128)
# OpenCV looks up any type of the right width, but older versions know no float16.
_STORAGE = {"int8": "uint8", "float16": "int16"}


def make_preprocessor(
    model: Model, normalization: Normalization, buffer: Callable[[], Array]
) -> Callable[[Array], None]:
    spec = model.input
    resize = Resizer(model)
    spare = np.empty((spec.height, spec.width, 3), np.uint8)
    convert, shape = _converter(spec, normalization)
    storage = np.dtype(_STORAGE.get(spec.dtype, spec.dtype))

    def resize_only(frame: Array) -> None:
        target = buffer().view(storage).reshape(shape)
        if resize(frame, target) is frame:
            np.copyto(target, frame)

    def resize_and_convert(frame: Array) -> None:
        convert(resize(frame, spare), buffer().view(storage).reshape(shape))

    return resize_only if convert is _copy else resize_and_convert


def input_table(spec: InputSpec, normalization: Normalization) -> Array:
    """What the model is fed in each of its channels (rows) for each pixel value (columns)."""
    mean, std = _mean_and_std(spec, normalization)
    values: Array = (_PIXELS - mean[:, None]) / std[:, None]
    if "int" not in spec.dtype:
        return values.astype(spec.dtype)
    limits = np.iinfo(spec.dtype)
    levels = np.rint(values / (spec.scale or 1) + spec.zero_point).clip(limits.min, limits.max)
    if spec.dtype in EIGHT_BIT:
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
