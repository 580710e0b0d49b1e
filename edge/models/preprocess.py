"""Turns a frame into a model's input, in the runtime's own buffer."""

from collections.abc import Callable

import cv2
import numpy as np

from edge.models.conventions import CONVENTIONS as CONVENTIONS
from edge.models.graph import EIGHT_BIT
from edge.models.resize import Resizer
from edge.models.session import Array
from edge.records.model import InputSpec, Model, Normalization

_PIXELS = np.arange(256)


def make_preprocessor(
    model: Model, normalization: Normalization, buffer: Callable[[], Array], source_bgr: bool
) -> Callable[[Array], None]:
    spec = model.input
    resize = Resizer(model)
    spare = np.empty((spec.height, spec.width, 3), np.uint8)
    table = input_table(spec, normalization)

    def preprocess(frame: Array) -> None:
        pixels = resize(frame, spare)
        if spec.channels == 1:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY if source_bgr else cv2.COLOR_RGB2GRAY)[
                ..., None
            ]
        elif normalization.bgr != source_bgr:
            pixels = pixels[..., ::-1]
        values = table[pixels, np.arange(spec.channels)]
        buffer()[...] = (values.transpose(2, 0, 1) if spec.layout == "nchw" else values).reshape(
            spec.shape
        )

    return preprocess


def input_table(spec: InputSpec, normalization: Normalization) -> Array:
    """What the model is fed for each pixel value (rows) in each of its channels (columns)."""
    mean, std = np.array(normalization.mean), np.array(normalization.std)
    if spec.channels == 1:
        mean, std = mean.mean(keepdims=True), std.mean(keepdims=True)
    values: Array = (_PIXELS[:, None] - mean) / std
    if "int" not in spec.dtype:
        return values.astype(spec.dtype)
    limits = np.iinfo(spec.dtype)
    levels = np.rint(values / (spec.scale or 1) + spec.zero_point)
    if spec.dtype in EIGHT_BIT:
        unchanged = np.broadcast_to(_PIXELS[:, None] + limits.min, values.shape)
        is_raw = np.array_equal(values, unchanged - limits.min)
        # (x - 127.5) / 127.5 at a scale of 1/128 is rounding away from the bytes as they are.
        if is_raw or np.abs(levels - unchanged).max() <= 1:
            levels = unchanged
    table: Array = levels.clip(limits.min, limits.max).astype(spec.dtype)
    return table
