"""Random flips, rotation, scaling and colour jitter."""

import cv2
import numpy as np
from numpy.typing import NDArray

MAX_DEGREES = 15
SCALES = (0.85, 1.25)
MAX_SHIFT = 0.06
JITTER = 0.25


def augment(pixels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    size = len(pixels)
    angle = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), angle, rng.uniform(*SCALES))
    warp = turn + np.c_[np.zeros((2, 2)), size * rng.uniform(-MAX_SHIFT, MAX_SHIFT, 2)]
    flipped = cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels
    moved = cv2.warpAffine(flipped, warp, (size, size), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.transform(moved, _colour_jitter(rng)), np.uint8)


def _colour_jitter(rng: np.random.Generator) -> NDArray[np.float64]:
    """Brightness, contrast and saturation as one affine map of RGB."""
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    return np.asarray(brightness * np.c_[contrast * mix, np.full(3, 128 * (1 - contrast))])
