"""A program's own arrays, as frames."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.frames.images import frame_of_image
from edge.frames.stream import Frame


def frame_of_array(array: NDArray[Any], bgr: bool = False) -> Frame:
    """Takes grey, colour, or colour with alpha, which is laid on white as a file's is."""
    if array.dtype != np.uint8:
        raise InputError(
            f"the frame holds {array.dtype}, whose range cannot be known. "
            "Give uint8 pixels from 0 to 255: the model's own scaling is applied to them."
        )
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
        raise InputError(
            f"the frame's shape is {array.shape}. Give one image, as (height, width, 3), "
            "or with 1 or 4 channels."
        )
    array = np.ascontiguousarray(array)
    if channels == 1:
        return cast(Frame, cv2.cvtColor(array, cv2.COLOR_GRAY2RGB))
    if channels == 4:
        array = _on_white(array)
    return cast(Frame, cv2.cvtColor(array, cv2.COLOR_BGR2RGB)) if bgr else array


def _on_white(array: Frame) -> Frame:
    least, most, _, _ = cv2.minMaxLoc(cv2.extractChannel(array, 3))
    if least == 255:
        return cast(Frame, cv2.cvtColor(array, cv2.COLOR_RGBA2RGB))
    if most == 0:
        raise InputError(
            "the frame's fourth channel is all 0, so it is wholly transparent. "
            "If that channel is only padding, give frame[..., :3]."
        )
    from PIL import Image

    return frame_of_image(Image.fromarray(array))
