"""Random flips, rotation, scaling and colour jitter; when strong, erasing and other hues too."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
View = NDArray[np.float32]  # 2 × 3: from the new picture to the photo, each spanning -1 to 1

WHOLE_VIEW = np.eye(2, 3, dtype=np.float32)
MAX_DEGREES = 15
SCALES, STRONG_SCALES = (0.85, 1.25), (0.75, 1.6)
MAX_SHIFT = 0.06
JITTER = 0.25
SWAP_CHANCE, ERASE_CHANCE = 0.3, 0.5
ERASED_SIDES = (0.15, 0.45)


def augment(pixels: Pixels, rng: np.random.Generator, strong: bool) -> tuple[Pixels, View]:
    size = len(pixels)
    angle = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
    scale = rng.uniform(*(STRONG_SCALES if strong else SCALES))
    reach = MAX_SHIFT + max(scale - SCALES[1], 0) / 2  # a close-up has more room to move
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), angle, scale)
    warp = turn + np.c_[np.zeros((2, 2)), size * rng.uniform(-reach, reach, 2)]
    if rng.random() < 0.5:
        warp = warp @ np.array([[-1, 0, size - 1], [0, 1, 0], [0, 0, 1]])
    moved = cv2.warpAffine(pixels, warp, (size, size), borderMode=cv2.BORDER_REFLECT)
    colours = _colour_jitter(rng)
    if strong and rng.random() < SWAP_CHANCE:
        colours = rng.permutation(colours)
    picture = np.asarray(cv2.transform(moved, colours), np.uint8)
    if strong and rng.random() < ERASE_CHANCE:
        sides = (size * rng.uniform(*ERASED_SIDES, 2)).astype(int)
        top, left = rng.integers(size - sides)
        picture[top : top + sides[0], left : left + sides[1]] = rng.integers(256, size=3)
    return picture, _view(np.asarray(cv2.invertAffineTransform(warp), float), size)


def _colour_jitter(rng: np.random.Generator) -> NDArray[np.float64]:
    """Brightness, contrast and saturation as one affine map of RGB."""
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    return np.asarray(brightness * np.c_[contrast * mix, np.full(3, 128 * (1 - contrast))])


def _view(to_photo: NDArray[np.float64], size: int) -> View:
    centre = (size - 1) / 2
    shift = (to_photo @ [centre, centre, 1] - centre) / (size / 2)
    return np.asarray(np.c_[to_photo[:, :2], shift], np.float32)
